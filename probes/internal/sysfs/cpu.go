package sysfs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Devices is the folder with one entry for each performance monitoring unit.
const Devices = "sys/bus/event_source/devices"

// CPU identifies a machine's first processor.
type CPU struct {
	// ID names the model: "GenuineIntel-6-8F" and "AuthenticAMD-25-01" are vendor,
	// decimal family and hexadecimal model, "arm-41-D0C" is implementer and part,
	// and "pvr-004e" is a POWER processor's version.
	ID      string
	Name    string
	Virtual bool
}

// arm64's cpuinfo has no model name. From arch/arm64/include/asm/cputype.h.
var armNames = map[string]string{
	"arm-41-D0C": "Arm Neoverse N1",
	"arm-41-D40": "Arm Neoverse V1",
	"arm-41-D49": "Arm Neoverse N2",
	"arm-41-D4F": "Arm Neoverse V2",
	"arm-41-D83": "Arm Neoverse V3AE",
	"arm-41-D84": "Arm Neoverse V3",
	"arm-41-D8E": "Arm Neoverse N3",
	"arm-6D-D49": "Microsoft Cobalt 100",
	"arm-C0-AC3": "AmpereOne",
	"arm-C0-AC4": "AmpereOne",
}

// CPU reads proc/cpuinfo.
func (t Tree) CPU() CPU {
	info := t.Fields("proc/cpuinfo")
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(info[key], 0, 64)
		return n
	}
	switch {
	case info["vendor_id"] != "":
		return CPU{
			ID:      fmt.Sprintf("%s-%d-%02X", info["vendor_id"], number("cpu family"), number("model")),
			Name:    info["model name"],
			Virtual: strings.Contains(info["flags"], "hypervisor"),
		}
	case info["CPU part"] != "":
		id := fmt.Sprintf("arm-%02X-%03X", number("CPU implementer"), number("CPU part"))
		return CPU{ID: id, Name: cmp.Or(armNames[id], id), Virtual: t.armGuest()}
	default:
		// In compatibility mode the name is that of an older processor, but the PMU is the real one's.
		_, pvr, _ := strings.Cut(info["revision"], "(pvr ")
		version, _, _ := strings.Cut(pvr, " ")
		return CPU{ID: "pvr-" + version, Name: info["cpu"], Virtual: info["platform"] == "pSeries"}
	}
}

// armGuest goes by what the firmware calls the machine, as arm64 has no hypervisor flag.
func (t Tree) armGuest() bool {
	machine := t.Text("sys/class/dmi/id/sys_vendor") + t.Text("sys/class/dmi/id/product_name") +
		t.Text("sys/firmware/devicetree/base/compatible")
	for _, sign := range []string{"QEMU", "KVM", "Virtual", "dummy-virt", "Amazon EC2", "Google Compute"} {
		if strings.Contains(machine, sign) {
			return !strings.Contains(machine, "metal")
		}
	}
	return false
}
