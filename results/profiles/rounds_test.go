package profiles

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestTheSumDoesNotGrowWithRounds(t *testing.T) {
	var r Rounds
	for round := range 20 {
		p := testbed.Profile("cycles", testbed.Stacks{"main;scan": {5}})
		p.Comments = []string{fmt.Sprint("round ", round)}
		p.Sample[0].NumLabel = map[string][]int64{"pid": {int64(100 + round)}}
		shift := uint64(round) << 20 // as address space randomisation does
		p.Mapping[0].Start, p.Mapping[0].Limit = shift, p.Mapping[0].Limit+shift
		for _, location := range p.Location {
			location.Address += shift
		}
		if err := r.Add(p); err != nil || len(p.Sample[0].NumLabel) != 1 {
			t.Fatalf("Add returned %v and left the labels %v", err, p.Sample[0].NumLabel)
		}
	}
	if err := r.Add(testbed.Profile("instructions", nil)); err == nil {
		t.Error("a round of other events was accepted")
	}
	if sum := r.Profile(); len(sum.Sample) != 1 || sum.Sample[0].Value[0] != 100 || !slices.Equal(sum.Comments, []string{"round 0"}) {
		t.Errorf("the sum is\n%v", sum)
	}
}

// Allocations stand for time here, as they don't vary with the machine's load.
func TestWorkGrowsNoFasterThanRounds(t *testing.T) {
	work := func(rounds int) float64 {
		return testing.AllocsPerRun(1, func() {
			var r Rounds
			for round := range rounds {
				all := testbed.Stacks{}
				for i := range 10 {
					all[fmt.Sprintf("main;round%d;f%d", round, i)] = []int64{1}
				}
				if err := r.Add(testbed.Profile("cycles", all)); err != nil {
					t.Fatal(err)
				}
			}
			if got := len(r.Profile().Sample); got != 10*rounds {
				t.Errorf("the sum of %d rounds has %d samples", rounds, got)
			}
		})
	}
	if growth := work(200) / work(20); growth > 12 {
		t.Errorf("ten times the rounds take %.0f times the work", growth)
	}
}
