package lab

import (
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed/folded"
)

func TestEachArmGetsItsShareOfTheLostSamples(t *testing.T) {
	all := folded.Profile("cpu-clock", folded.Stacks{"[lost]": {400}, "fast": {100}, "slow": {300}})
	for arm, sample := range all.Sample[1:] {
		sample.Label = map[string][]string{"comm": {armTag(arm)}}
	}
	for arm, want := range [][]int64{{100, 100}, {300, 300}} {
		var got []int64
		for _, sample := range partOf(all, armTag(arm)).Sample {
			got = append(got, sample.Value...)
		}
		if !slices.Equal(got, want) {
			t.Errorf("arm %d has the samples %v, want %v", arm, got, want)
		}
	}
}
