package lab

import (
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// studies is all that the lab can run, in the order of its reports.
var studies = []*study{
	&numaStudy,
	&prefetchStudy,
	&columnsStudy,
	&layoutStudy,
	&compactStudy,
	&hardwareStudy,
	&collectStudy,
	&readaheadStudy,
	&resetStudy,
	&sortStudy,
}

// A study declares one published experiment.
type study struct {
	results.Study
	// placements are the ones to run unless the user names some. Nil means local.
	placements []numa.Placement
	trials     func(Input) []trial
	claims     []claim
	// cacheIndependent is set if the result is sound even where the data fits the cache.
	cacheIndependent bool
	// takesHeap is whether the study can run on the user's own relation.
	takesHeap bool
	// findings, if not nil, puts into words what the rows show.
	findings func(rows) []string
	// isSweep marks a sweep of hundreds of arms, which runs in local memory only and without profiles.
	isSweep bool
	// calls, if not nil, adds a table of one function's calls by call site.
	calls *callCount
}

// A trial is a set of arms that alternate within one worker process.
type trial struct {
	// recipe is the work, with an entry for each of the arms.
	recipe workload.Recipe
	arms   []arm
	// note follows the engine's own description of the work, in the report.
	note string
}

// An arm is one way of doing a trial's work.
type arm struct {
	experiment.Arm
	// published holds the original experiment's figures, by placement and metric.
	published map[numa.Placement]map[string]results.Figure
	// onRequest leaves the arm out unless --variant names it.
	onRequest bool
}

func newArm(name string, params map[string]string) arm {
	return arm{Arm: experiment.Arm{Name: name, Params: params}}
}

// withPublished gives the arm its published time, on one node. Zero means that there is none.
func (a arm) withPublished(seconds float64) arm {
	if seconds > 0 {
		figure := results.Figure{Value: seconds, Unit: results.Seconds}
		a.published = map[numa.Placement]map[string]results.Figure{numa.Local: {results.Time: figure}}
	}
	return a
}

// findStudies returns the study of that name, or all of them for "all".
func findStudies(name string) ([]*study, error) {
	var names []string
	for _, s := range studies {
		if strings.EqualFold(name, s.ID) {
			return []*study{s}, nil
		}
		names = append(names, s.ID)
	}
	if strings.EqualFold(name, "all") {
		return studies, nil
	}
	return nil, fmt.Errorf("there is no study %q; choose from %s, or all", name, strings.Join(names, ", "))
}

// Studies describes each study.
func Studies() []results.Study {
	var all []results.Study
	for _, s := range studies {
		all = append(all, s.Study)
	}
	return all
}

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
	a.Name = fmt.Sprintf("distance-%d", tuples)
	a.Distance = tuples
	return a
}

// withPublished gives the arm its published time.
func (a scanArm) withPublished(seconds float64) scanArm {
	a.arm = a.arm.withPublished(seconds)
	return a
}

// countWhere is the studies' usual query, whose filter passes no row.
func countWhere(table, filter string) string {
	return fmt.Sprintf("select count(*) from %s where %s", table, filter)
}

// scanTrial makes a trial of scans. They must all have the same number of queries.
func scanTrial(arms ...scanArm) trial {
	var t trial
	var recipe engine.Scans
	for _, a := range arms {
		t.arms = append(t.arms, a.arm)
		recipe.Arms = append(recipe.Arms, a.ScanArm)
	}
	t.recipe = recipe
	return t
}
