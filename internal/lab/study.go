package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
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
	// trials must be quick and repeatable, because every worker calls it again to find its own.
	trials func(Input) ([]trial, error)
	claims []claim
	// takesHeap is whether the study can run on the user's own relation.
	takesHeap bool
	// findings, if not nil, puts into words what the rows show.
	findings func(rows) []string
	// isMap marks a sweep of hundreds of arms, which runs in local memory only and without profiles.
	isMap bool
	// calls, if not nil, adds a table of one function's calls by call site.
	calls *callCount
}

// A trial is a set of arms that alternate within one worker process.
type trial struct {
	arms []arm
	// note tells the reader what was run.
	note string
	// bytes is the memory that build gets, under the placement.
	bytes int64
	// beyondCache is set if the result means little unless that memory exceeds the cache.
	beyondCache bool
	// diskBytes is the room that the workload's files take in the scratch folder.
	diskBytes int64
	// unavailable, if not nil, is asked once before the rounds why this host can't run the trial.
	unavailable func() error
	build       func(memory []byte) (workload, error)
}

// An arm is one way of doing a trial's work.
type arm struct {
	experiment.Arm
	// published holds the original experiment's figures, by placement and metric.
	published map[numa.Placement]map[string]results.Figure
	// onRequest leaves the arm out unless --variant names it.
	onRequest bool
}

// publishedTime is for the experiments that published nothing but a time, on one node.
func publishedTime(seconds float64) map[numa.Placement]map[string]results.Figure {
	return map[numa.Placement]map[string]results.Figure{numa.Local: {results.Time: {Value: seconds, Unit: results.Seconds}}}
}

// chosenTrial is a trial with the indexes of the arms that the user wants, baselines first.
type chosenTrial struct {
	trial
	chosen []int
}

func choose(trials []trial, variants []string) []chosenTrial {
	var kept []chosenTrial
	for _, t := range trials {
		rank := func(i int) int { return slices.Index(variants, t.arms[i].Name) }
		var chosen []int
		for i, a := range t.arms {
			if rank(i) >= 0 || len(variants) == 0 && !a.onRequest {
				chosen = append(chosen, i)
			}
		}
		slices.SortStableFunc(chosen, func(a, b int) int { return rank(a) - rank(b) })
		if len(chosen) > 0 {
			kept = append(kept, chosenTrial{t, chosen})
		}
	}
	return kept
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
