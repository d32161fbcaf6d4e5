package lab

import (
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A scanArm is an arm of the scan engine.
type scanArm struct {
	arm
	engine.ScanArm
}

// newScanArm names the arm after its variant.
func newScanArm(variant scanlab.Variant, t workload.Table, params map[string]string, queries ...string) scanArm {
	return scanArm{newArm(string(variant), params), engine.ScanArm{Table: t, Queries: queries, Variant: string(variant)}}
}

// atDistance makes the arm prefetch that many tuples ahead, and names it so.
func (a scanArm) atDistance(tuples int) scanArm {
	a.Name, a.Distance = fmt.Sprintf("distance-%d", tuples), tuples
	return a
}

// took gives the arm its published time.
func (a scanArm) took(seconds float64) scanArm {
	a.arm = a.arm.took(seconds)
	return a
}

// countWhere is the studies' usual query, whose filter passes no row.
func countWhere(table, filter string) string {
	return fmt.Sprintf("select count(*) from %s where %s", table, filter)
}

// scanTrial alternates arms that all have the same number of queries.
func scanTrial(arms ...scanArm) trial {
	var t trial
	var recipe engine.Scans
	for _, a := range arms {
		t.arms, recipe.Arms = append(t.arms, a.arm), append(recipe.Arms, a.ScanArm)
	}
	t.recipe = recipe
	return t
}
