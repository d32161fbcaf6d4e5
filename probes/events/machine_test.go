package events

import (
	"fmt"
	"maps"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// The machines that the tests bring. Their PMU folders follow the drivers' format
// attributes in arch/x86/events, arch/powerpc/perf and drivers/perf/arm_pmuv3.c.

type files map[string]string

func machineOf(cpuinfo string, pmus map[string]files) machine {
	tree := sysfs.Files{"proc/cpuinfo": cpuinfo}
	for name, pmu := range pmus {
		for file, text := range pmu {
			tree[sysfs.Devices+"/"+name+"/"+file] = text
		}
	}
	return readMachine(tree.Tree())
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func x86Info(vendor string, family, model int) string {
	return fmt.Sprintf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: A CPU\nflags\t\t: fpu\n", vendor, family, model)
}

var intelPMU = files{
	"type": "4", "format/event": "config:0-7", "format/umask": "config:8-15", "format/edge": "config:18",
	"format/inv": "config:23", "format/cmask": "config:24-31", "format/offcore_rsp": "config1:0-63",
	"format/ldlat": "config1:0-15", "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}

func intel(model int) machine {
	return machineOf(x86Info("GenuineIntel", 6, model), map[string]files{
		"cpu":          intelPMU,
		"uncore_imc_0": {"type": "14", "cpumask": "0,28", "format/event": "config:0-7"},
	})
}

func hybrid(model int) machine {
	return machineOf(x86Info("GenuineIntel", 6, model), map[string]files{
		"cpu_core": intelPMU.with(files{"cpus": "0-15"}),
		"cpu_atom": intelPMU.with(files{"cpus": "16-23", "type": "10"}),
	})
}

func amd(family, model int) machine {
	return machineOf(x86Info("AuthenticAMD", family, model), map[string]files{
		"cpu": {"type": "4", "format/event": "config:0-7,32-35", "format/umask": "config:8-15"},
	})
}

// arm has the events that are listed, as name=number.
func arm(part int, listed string) machine { return armBy(0x41, part, listed) }

func armBy(implementer, part int, listed string) machine {
	pmu := files{"type": "8", "cpus": "0-63", "format/event": "config:0-15", "format/long": "config1:0"}
	for event := range strings.FieldsSeq(listed) {
		name, number, _ := strings.Cut(event, "=")
		pmu["events/"+name] = "event=" + number
	}
	info := fmt.Sprintf("processor\t: 0\nCPU implementer\t: %#x\nCPU architecture: 8\nCPU part\t: %#x\n", implementer, part)
	return machineOf(info, map[string]files{"armv8_pmuv3_0": pmu})
}

const neoverseEvents = "cpu_cycles=0x0011 remote_access=0x0031 dtlb_walk=0x0034 ll_cache_rd=0x0036 ll_cache_miss_rd=0x0037"

func power(name, pvr, driver string, lastBit int) machine {
	info := fmt.Sprintf("processor\t: 0\ncpu\t\t: %s, altivec supported\nrevision\t: 2.0 (pvr %s 0200)\n", name, pvr)
	return machineOf(info, map[string]files{
		"cpu": {"type": "4", "format/event": fmt.Sprintf("config:0-%d", lastBit), "caps/pmu_name": driver},
	})
}

// attrs writes an event's perf_event_attrs as type:config[:config1][p], joined by +, or "-" if it has none.
func attrs(e perfevent.Event) string {
	var all []string
	for _, code := range e.Codes {
		attr := code.Attr(perfevent.Scope{CPU: -1}, unix.PerfEventAttr{})
		text := fmt.Sprintf("%d:%x", attr.Type, attr.Config)
		if attr.Ext1 != 0 {
			text += fmt.Sprintf(":%x", attr.Ext1)
		}
		if code.Precise > 0 {
			text += "p"
		}
		all = append(all, text)
	}
	if all == nil {
		return "-"
	}
	return strings.Join(all, "+")
}
