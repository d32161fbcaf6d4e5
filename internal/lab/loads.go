package lab

import (
	"errors"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
)

// A timedJob times a sample of its own loads, which shows misses without a PMU.
type timedJob interface {
	job
	loads() scanlab.Loads
}

// untimeable is why this host's timer can't tell a miss from a hit. It costs only the figure.
type untimeable struct{ error }

// addSlowLoads estimates each arm's slow loads over a whole round from a sample of the slices.
func (r round) addSlowLoads(measurements []measurement) error {
	slicesRun := make([]float64, len(r.arms))
	jobs, err := passes(r, r.startTimingLoads, r.schedule.samplePasses(), func(i int, j timedJob, slice int) error {
		slicesRun[i]++
		return j.run(slice)
	})
	if _, ok := errors.AsType[untimeable](err); err != nil && !ok {
		return err
	}
	for i, m := range measurements {
		ratio := experiment.Figure{Source: results.TimedLoads, Unit: results.Share}
		count := experiment.Figure{Source: results.TimedLoads}
		if err != nil {
			ratio.Unavailable = err.Error()
		} else if loads := jobs[i].loads(); loads.Timed == 0 {
			ratio.Unavailable = "the work is too short for a sample of its loads; use more --rows"
		} else {
			ratio.Value = float64(loads.Slow) / float64(loads.Timed)
			count.Value = ratio.Value * float64(loads.Made) * float64(r.slices) / slicesRun[i]
		}
		count.Unavailable = ratio.Unavailable
		m.Figures[results.SlowLoadRatio], m.Figures[results.SlowLoads] = ratio, count
	}
	return nil
}

var loadSampleTypes = []agent.ValueType{{Name: "timed-loads", Unit: "count"}, {Name: results.SlowLoads, Unit: "count"}}

// loadStacks runs one arm alone, and returns samples of loadSampleTypes, or none if it can't time its loads.
func (w workload) loadStacks(arm int) ([]agent.Sample, error) {
	if w.startTimingLoads == nil {
		return nil, nil
	}
	j, err := w.startTimingLoads(arm)
	if _, ok := errors.AsType[untimeable](err); ok {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := w.beginPass(); err != nil {
		return nil, err
	}
	if err := w.runAlone(j); err != nil {
		return nil, err
	}
	var samples []agent.Sample
	for _, stack := range j.loads().Stacks {
		samples = append(samples, agent.Sample{PCs: stack.PCs, Values: []int64{stack.Timed, stack.Slow}})
	}
	return samples, nil
}
