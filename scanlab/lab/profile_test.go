package lab

import (
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestEachArmGetsItsShareOfTheLostSamples(t *testing.T) {
	all := testbed.Profile("cpu-clock", testbed.Stacks{"[lost]": {400}, "fast": {100}, "slow": {300}})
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
