package lab

import (
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/workload"
)

// Trials returns a study's trials, without profiles, for another experiment to measure in its own rounds.
func Trials(study string, o Options) (trials []experiment.Trial, err error) {
	runs, err := prepare(study, o)
	for _, r := range runs {
		for _, t := range r.chosen {
			trials = append(trials, r.declare(t, false))
		}
	}
	return trials, err
}

// DefaultRows returns the rows that the lab gives one of the studies' tables, for a last-level cache of that size.
func DefaultRows(table string, cacheBytes int64) int {
	plan, err := workload.New(workload.Scans{Arms: []workload.Scan{{Table: Input{CacheBytes: cacheBytes}.table(table)}}})
	if err != nil {
		panic(err)
	}
	return plan.Rows
}
