package lab

import (
	"errors"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// addSlowLoads estimates each arm's slow loads over a whole round from a sample of the slices.
func (r round) addSlowLoads(measurements []measurement) error {
	slicesRun := make([]float64, len(r.arms))
	jobs, err := r.passes(r.StartTimingLoads, r.schedule.samplePasses(), func(i int, j workload.Job, slice int) error {
		slicesRun[i]++
		return j.Run(slice)
	})
	if _, ok := errors.AsType[workload.Untimeable](err); err != nil && !ok {
		return err
	}
	for i, m := range measurements {
		ratio := experiment.Figure{Source: results.TimedLoads, Unit: results.Share}
		count := experiment.Figure{Source: results.TimedLoads}
		if err != nil {
			ratio.Unavailable = err.Error()
		} else if loads := jobs[i].Loads(); len(loads.Stacks) == 0 {
			ratio.Unavailable = "the work is too short for a sample of its loads; use more --rows"
		} else {
			var timed, slow int64
			for _, stack := range loads.Stacks {
				timed, slow = timed+stack.Timed, slow+stack.Slow
			}
			ratio.Value = float64(slow) / float64(timed)
			count.Value = ratio.Value * float64(loads.Made) * float64(r.Slices) / slicesRun[i]
		}
		count.Unavailable = ratio.Unavailable
		m.Figures[results.SlowLoadRatio], m.Figures[results.SlowLoads] = ratio, count
	}
	return nil
}

// loadStacks runs one arm alone, and returns nothing if it can't time its loads.
func (r round) loadStacks(arm int) ([]workload.LoadStack, error) {
	if r.StartTimingLoads == nil {
		return nil, nil
	}
	j, err := r.StartTimingLoads(arm)
	if _, ok := errors.AsType[workload.Untimeable](err); ok {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := r.beginPass(); err != nil {
		return nil, err
	}
	err = r.runAlone(j)
	return j.Loads().Stacks, err
}
