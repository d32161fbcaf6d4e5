package lab

import (
	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
)

// A workload is a trial's data, built inside a worker, and its work cut into
// slices of about a millisecond.
//
// A pass runs every slice once, in order, each by one of the arms. So a slice's
// data has left the cache by the time that the next pass comes to it.
type workload struct {
	slices int
	// start returns a new job for an arm.
	start func(arm int) (job, error)
	// restore, if not nil, runs unmeasured before each pass.
	restore func() error
	// startTimingLoads, if not nil, is start for a job that times a sample of its loads.
	startTimingLoads func(arm int) (timedJob, error)
	// repeatable is set if a slice can run twice in a row, the second time from the cache.
	repeatable bool
	// long is set if a pass takes so long that a pass to warm up would change nothing.
	long bool
}

// A job is one arm's run through a workload. Slices reach it in any order.
type job interface {
	run(slice int) error
	// finish checks the job's answer, once it has run every slice.
	finish() (outcome, error)
}

// An outcome is what a job has to show.
type outcome struct {
	Tuples int64
	// Answer, if any, must be the same for all arms in all rounds, and is shown to the user.
	Answer   string
	Figures  map[string]experiment.Figure
	Warnings []string
	// Calls is the work's own count of what the study's callCount counts, by calling function.
	Calls map[string]int64
}

func ownCount(n int64) experiment.Figure {
	return experiment.Figure{Source: results.Kernel, Value: float64(n), Note: "counted by the work itself"}
}
