package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cacheprof/cacheprof/results"
)

func TestLabRunsEveryStudy(t *testing.T) {
	run, result := runExperiment(t, "lab", "all", "--quick", "--rows", "20000", "--rounds", "2", "--placement", "local")

	claims := map[string]string{}
	for _, claim := range run.Claims {
		claims[claim.Study] = strings.TrimSpace(claims[claim.Study] + " " + claim.ID)
		if strings.Contains(claim.Evidence, "not run") && claim.Study != "numa" {
			t.Errorf("a claim names a row that its study lacks: %+v", claim)
		}
	}
	if diff := cmp.Diff(map[string]string{
		"numa":      "remote-is-slower interleave-is-between prefetch-no-help reorder-cuts-misses reorder-is-faster reorder-closes-gap",
		"prefetch":  "gains-when-frozen gains-more-when-wide gains-less-when-unfrozen distance-two-no-better unrolling-no-gain no-loss-when-evicted",
		"columns":   "first-column-gains last-column-gains",
		"layout":    "downward-is-slower",
		"compact":   "defragment-gains prune-gains-only-downward",
		"collect":   "hoisting-gains specialising-gains-more",
		"readahead": "cold-no-change stream-gains-warm stream-loses-hot fast-path-recovers memory-prefetch-gains-hot",
		"reset":     "flag-gains no-blocks-test-misses-most keeper-test-gains flag-costs-nothing-elsewhere",
		"sort":      "write-prefetch-gains gain-shrinks-with-size",
	}, claims); diff != "" {
		t.Errorf("claims (-want +got):\n%s", diff)
	}

	profiles := map[string]bool{}
	for _, row := range run.Rows {
		if row.Error != "" && row.Params["cache"] == "cold" {
			continue // The temporary folder may be in memory.
		}
		if elapsed := row.Metrics[results.Time]; len(elapsed.Samples) != 2 || !(elapsed.Value > 0) || len(row.PagesByNode) == 0 {
			t.Errorf("%s: %+v", row.Study, row)
		}
		if wantProfile := row.Study != "hardware"; (row.Profile != "") != wantProfile || wantProfile && profiles[row.Profile] {
			t.Errorf("%s, %s, %v has the profile %q; warnings: %q", row.Study, row.Arm, row.Params, row.Profile, run.Warnings)
		}
		profiles[row.Profile] = true
	}
	for _, finding := range []string{"backward walk?", "uneven strides?", "inside each tuple?", "Table text8: ", "flags as variables"} {
		if !strings.Contains(strings.Join(strings.Fields(result.Stdout), " "), finding) {
			t.Errorf("the report lacks %q", finding)
		}
	}
}

func TestFindingsPageAgreesWithTheStoredRun(t *testing.T) {
	page, err := os.ReadFile("../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	run := savedRun(t, "../../results/current")
	if len(run.Claims) == 0 {
		t.Fatal("the stored run has no claims")
	}
	for _, claim := range run.Claims {
		if want := fmt.Sprintf("`%s`: %s | **%s** |", claim.ID, claim.Statement, claim.Verdict); !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
