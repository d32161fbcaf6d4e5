package agent

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
)

// onlineCPUs has the inode of each online CPU's topology folder in sysfs. The kernel removes that
// folder when the CPU goes offline, so one that has been offline in between has another inode.
type onlineCPUs map[int]uint64

func readOnlineCPUs() onlineCPUs {
	online := onlineCPUs{}
	folders, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*")
	for _, folder := range folders {
		var cpu int
		var stat unix.Stat_t
		_, err := fmt.Sscanf(filepath.Base(folder), "cpu%d", &cpu)
		if err == nil && unix.Stat(folder+"/topology", &stat) == nil {
			online[cpu] = stat.Ino
		}
	}
	return online
}

// warnings names the CPUs that have come or gone since, among those that the scopes can use.
// The kernel switches a CPU's events off for good when it goes offline, and tells nobody.
func (before onlineCPUs) warnings(scopes []counters.Scope) (warnings []string) {
	now := readOnlineCPUs()
	for _, cpu := range slices.Sorted(maps.Keys(before)) {
		uses := func(s counters.Scope) bool { return s.CPU == cpu || s.CPU < 0 }
		if now[cpu] != before[cpu] && slices.ContainsFunc(scopes, uses) {
			warnings = append(warnings, fmt.Sprintf("CPU %d went offline, and was not measured from then on", cpu))
		}
	}
	for _, cpu := range slices.Sorted(maps.Keys(now)) {
		if before[cpu] == 0 {
			warnings = append(warnings,
				fmt.Sprintf("CPU %d was offline at the start, so what ran on it may be missing or misnamed", cpu))
		}
	}
	return warnings
}
