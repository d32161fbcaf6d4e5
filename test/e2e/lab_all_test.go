package e2e

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestLabRunsEveryStudy(t *testing.T) {
	run, result := runExperiment(t, "lab", "all", "--quick", "--rows", "20000", "--rounds", "2", "--placement", "local", "--profile=false")

	claims := map[string]string{}
	for _, claim := range run.Claims {
		claims[claim.Study] = strings.TrimSpace(claims[claim.Study] + " " + claim.ID)
		if claim.Size == "" {
			t.Errorf("a claim has no size: %+v", claim)
		}
		if strings.Contains(claim.Evidence, "not run") && claim.Study != "numa" {
			t.Errorf("a claim names a row that its study lacks: %+v", claim)
		}
	}
	for study, want := range map[string]string{
		"numa":      "remote-is-slower interleave-is-between prefetch-no-help reorder-cuts-misses reorder-is-faster reorder-closes-gap",
		"prefetch":  "gains-when-frozen gains-more-when-wide gains-less-when-unfrozen distance-two-no-better unrolling-no-gain no-loss-when-evicted",
		"columns":   "first-column-gains last-column-gains",
		"layout":    "downward-is-slower",
		"compact":   "defragment-gains prune-gains-only-downward",
		"collect":   "hoisting-gains specialising-gains-more",
		"readahead": "cold-no-change stream-gains-warm stream-loses-hot fast-path-recovers memory-prefetch-gains-hot",
		"reset":     "flag-gains no-blocks-test-misses-most keeper-test-gains flag-costs-nothing-elsewhere",
		"sort":      "write-prefetch-gains gain-shrinks-with-size",
	} {
		if claims[study] != want {
			t.Errorf("%s has the claims %s, want %s", study, claims[study], want)
		}
	}

	for _, row := range run.Rows {
		if row.Error != "" && row.Params["cache"] == "cold" {
			continue // The temporary folder may be in memory.
		}
		if elapsed := row.Metrics[results.Time]; len(elapsed.Samples) != 2 || !(elapsed.Value > 0) || len(row.PagesByNode) == 0 || row.Profile != "" {
			t.Errorf("%s: %+v", row.Study, row)
		}
	}
	for _, finding := range []string{"backward walk?", "uneven strides?", "inside each tuple?", "Table text8: ", "flags as variables", "Of 30 published claims"} {
		if !strings.Contains(strings.Join(strings.Fields(result.Stdout), " "), finding) {
			t.Errorf("the report lacks %q", finding)
		}
	}
}

// The other tests profile scans, reads and resets. A sweep is too large to profile.
func TestLabProfilesEachRowButThoseOfASweep(t *testing.T) {
	testbed.NeedRoot(t)
	for args, want := range map[string]int{"compact --variant prefetch": 3, "sort --variant prefetch": 4, "hardware --variant shuffled": 0} {
		run, _ := runExperiment(t, strings.Fields("lab --quick --rows 20000 --rounds 1 "+args)...)
		profiles := map[string]bool{}
		for _, row := range run.Rows {
			if row.Profile != "" {
				rowProfile(t, run, row)
				profiles[row.Profile] = true
			}
		}
		if len(profiles) != want {
			t.Errorf("%s left the profiles %v, want %d; warnings: %q", args, profiles, want, run.Warnings)
		}
	}
}
