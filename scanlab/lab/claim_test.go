package lab

import (
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
)

// noisy returns ten rounds around a value, with noise that no other value shares.
func noisy(source results.Source, value, noise float64) results.Metric {
	var samples []float64
	for round := range 10 {
		samples = append(samples, value*(1+noise*float64((round*int(value*1000))%7-3)/3))
	}
	return results.Measured(source, "", samples)
}

func publishedRows(remote results.Source) rows {
	var all rows
	for arm, figures := range numaPublished {
		for i, placement := range experiment.AllPlacements {
			source := results.Kernel
			if i > 0 {
				source = remote
			}
			all = append(all, results.Row{Arm: arm, Placement: string(placement), Metrics: map[string]results.Metric{
				results.Time:          noisy(source, figures[i][0], 0.002),
				results.LLCMissRatio:  noisy(results.PMU, figures[i][1]/100, 0.002),
				results.LLCLoadMisses: noisy(results.PMU, figures[i][1]*1e6, 0.002),
			}})
		}
	}
	return all
}

func TestPublishedFiguresBearOutTheirClaims(t *testing.T) {
	for _, c := range numaStudy.claims {
		if verdict, evidence := c.test(publishedRows(results.Kernel)); verdict != results.Holds {
			t.Errorf("%s: %s (%s)", c.id, verdict, evidence)
		}
	}
}

func TestProjectionsDecideNothing(t *testing.T) {
	for _, c := range numaStudy.claims {
		want := results.Holds
		if slices.Contains([]string{"remote-is-slower", "interleave-is-between", "reorder-closes-gap"}, c.id) {
			want = results.Unmeasurable
		}
		if verdict, evidence := c.test(publishedRows(results.Projected)); verdict != want {
			t.Errorf("%s: %s (%s), want %s", c.id, verdict, evidence, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	effect := change(results.Time, reorder, baseline)
	for _, tc := range []struct {
		time, noise               float64
		falls, rises, doesNotFall results.Verdict
	}{
		{0.951, 0.001, results.Holds, results.Fails, results.Fails},
		{1.051, 0.001, results.Fails, results.Holds, results.Holds},
		{1.0005, 0.004, results.Fails, results.Fails, results.Holds},
		{1.003, 0.2, results.Unclear, results.Unclear, results.Unclear},
	} {
		measured := rows{
			{Arm: "baseline", Metrics: map[string]results.Metric{results.Time: noisy(results.Kernel, 1, 0)}},
			{Arm: "reorder", Metrics: map[string]results.Metric{results.Time: noisy(results.Kernel, tc.time, tc.noise)}},
		}
		for i, want := range []results.Verdict{tc.falls, tc.rises, tc.doesNotFall} {
			if got, evidence := []test{falls(effect), rises(effect), doesNotFall(effect)}[i](measured); got != want {
				t.Errorf("test %d of %s: %s, want %s", i, evidence, got, want)
			}
		}
		if got, evidence := falls(effect)(measured[:1]); got != results.Unmeasurable || evidence != "reorder was not run" {
			t.Errorf("without the arm: %s (%s)", got, evidence)
		}
	}
}
