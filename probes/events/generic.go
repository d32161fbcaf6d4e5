package events

import (
	"strings"

	perf "github.com/hodgesds/perf-utils"
	"golang.org/x/sys/unix"
)

// generic is perf's names for the events that the kernel itself maps to each CPU.
var generic = genericEvents()

// aliases is perf's other spellings of them.
var aliases = map[string]string{
	"cpu-cycles":          "cycles",
	"branch-instructions": "branches",
	"faults":              "page-faults",
	"cs":                  "context-switches",
	"migrations":          "cpu-migrations",
}

// causedByTrial lists the generic events that mem.CauseEvents causes on every CPU.
// One that stays at 0 there does not work.
var causedByTrial = []string{
	"cycles", "ref-cycles", "instructions", "branches", "cache-references", "cache-misses",
	"L1-dcache-loads", "L1-dcache-load-misses", "dTLB-load-misses",
}

// genericPartner returns the other side of a generic event's ratio.
func genericPartner(name string) string {
	switch name {
	case "instructions":
		return "cycles"
	case "cache-misses":
		return "cache-references"
	case "branch-misses":
		return "branches"
	}
	// Such as dTLB-load-misses and dTLB-loads.
	return strings.NewReplacer("prefetch-misses", "prefetches", "-misses", "s").Replace(name)
}

func genericEvents() map[string]unix.PerfEventAttr {
	attrs := map[string]unix.PerfEventAttr{
		"cpu-clock":        perf.CPUClockEventAttr(),
		"task-clock":       perf.CPUTaskClockEventAttr(),
		"page-faults":      perf.PageFaultsEventAttr(),
		"minor-faults":     perf.MinorPageFaultsEventAttr(),
		"major-faults":     perf.MajorPageFaultsEventAttr(),
		"context-switches": perf.ContextSwitchesEventAttr(),
		"cpu-migrations":   perf.CPUMigrationsEventAttr(),
		"alignment-faults": perf.AlignmentFaultsEventAttr(),
		"emulation-faults": perf.EmulationFaultsEventAttr(),

		"cycles":                  perf.CPUCyclesEventAttr(),
		"ref-cycles":              perf.CPURefCyclesEventAttr(),
		"bus-cycles":              perf.BusCyclesEventAttr(),
		"instructions":            perf.CPUInstructionsEventAttr(),
		"cache-references":        perf.CacheRefEventAttr(),
		"cache-misses":            perf.CacheMissEventAttr(),
		"stalled-cycles-frontend": perf.StalledFrontendCyclesEventAttr(),
		"stalled-cycles-backend":  perf.StalledBackendCyclesEventAttr(),
		"branches":                {Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
		"branch-misses":           {Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_BRANCH_MISSES},
	}
	caches := map[string]func(op, result int) unix.PerfEventAttr{
		"L1-dcache": perf.L1DataEventAttr,
		"L1-icache": perf.L1InstructionsEventAttr,
		"LLC":       perf.LLCacheEventAttr,
		"dTLB":      perf.DataTLBEventAttr,
		"iTLB":      perf.InstructionTLBEventAttr,
		"branch":    perf.BPUEventAttr,
		"node":      perf.NodeCacheEventAttr,
	}
	for cache, attr := range caches {
		for op, names := range map[int][2]string{
			unix.PERF_COUNT_HW_CACHE_OP_READ:     {"-loads", "-load-misses"},
			unix.PERF_COUNT_HW_CACHE_OP_WRITE:    {"-stores", "-store-misses"},
			unix.PERF_COUNT_HW_CACHE_OP_PREFETCH: {"-prefetches", "-prefetch-misses"},
		} {
			attrs[cache+names[0]] = attr(op, unix.PERF_COUNT_HW_CACHE_RESULT_ACCESS)
			attrs[cache+names[1]] = attr(op, unix.PERF_COUNT_HW_CACHE_RESULT_MISS)
		}
	}
	return attrs
}
