package counters

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

func TestRatioIsOneGroupWhereItFits(t *testing.T) {
	type codes = []perfevent.Code
	var (
		coreLoads, coreMisses = perfevent.Code{PMU: "cpu_core", Config: 1}, perfevent.Code{PMU: "cpu_core", Config: 2}
		atomHits, atomMisses  = perfevent.Code{PMU: "cpu_atom", Config: 3}, perfevent.Code{PMU: "cpu_atom", Config: 4}
	)
	for free, want := range map[int][]codes{
		2: {{atomHits, atomMisses}, {coreLoads, coreMisses}},
		1: {{atomHits}, {atomMisses}, {coreLoads}, {coreMisses}},
	} {
		var p plan
		loads, misses := &planned{Event: perfevent.Event{Codes: codes{atomHits, atomMisses, coreLoads}}}, &planned{Event: perfevent.Event{Codes: codes{atomMisses, coreMisses}}}
		p.place([]*planned{loads, misses}, func(group codes) bool { return len(group) <= free })

		if diff := cmp.Diff(want, p.groups); diff != "" {
			t.Errorf("groups with %d free counters:\n%s", free, diff)
		}
		// The misses that are part of the loads take no second counter.
		if diff := cmp.Diff([][][]int{{{0, 1}, {2}}, {{1}, {3}}}, [][][]int{loads.slots, misses.slots}); diff != "" {
			t.Errorf("slots with %d free counters:\n%s", free, diff)
		}
		if apart := free == 1; loads.apart != apart || misses.apart != apart {
			t.Errorf("with %d free counters, apart is %v and %v", free, loads.apart, misses.apart)
		}
	}
}
