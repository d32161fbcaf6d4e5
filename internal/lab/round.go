package lab

import (
	"errors"
	"maps"
	"time"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/internal/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/results"
)

// A round measures the chosen arms of a workload, on the worker's pinned thread.
type round struct {
	workload
	arms     []int
	schedule schedule
}

// A measurement is one arm's part of a round.
type measurement struct {
	experiment.Sample
	Answer string
}

// measure warms the arms up and times them. Timed loads and the cache-resident
// time each get passes of their own, where they disturb nothing.
func (r round) measure(counted []events.Event, resident bool) ([]measurement, error) {
	var residentShares []float64
	var err error
	if resident && r.repeatable {
		residentShares, err = r.residentShares() // which warms the arms up as well
	} else if !r.long {
		_, err = passes(r, r.start, 1, func(_ int, j job, slice int) error { return j.run(slice) })
	}
	if err != nil {
		return nil, err
	}
	measurements, err := r.timeArms(counted)
	if err != nil {
		return nil, err
	}
	for i, share := range residentShares {
		measurements[i].Figures[experiment.ResidentTime] = experiment.Figure{
			Source: results.Projected, Unit: results.Seconds, Value: measurements[i].Elapsed.Seconds() * share,
			Note: "time x (a sample of slices run again from the cache) / (the same slices from memory)",
		}
	}
	if r.startTimingLoads != nil {
		err = r.addSlowLoads(measurements)
	}
	return measurements, err
}

// passes starts a job for each arm, and hands step the slices of that many passes.
func passes[J job](r round, start func(arm int) (J, error), count int, step func(i int, j J, slice int) error) ([]J, error) {
	jobs := make([]J, len(r.arms))
	for i, arm := range r.arms {
		var err error
		if jobs[i], err = start(arm); err != nil {
			return nil, err
		}
	}
	for number := range count {
		if err := r.beginPass(); err != nil {
			return nil, err
		}
		for slice, i := range r.schedule.pass(number) {
			if err := step(i, jobs[i], slice); err != nil {
				return nil, err
			}
		}
	}
	return jobs, nil
}

func (w workload) beginPass() error {
	if w.restore == nil {
		return nil
	}
	return w.restore()
}

func timeSlice(j job, slice int, total *time.Duration) error {
	start := time.Now()
	err := j.run(slice)
	*total += time.Since(start)
	return err
}

func (r round) timeArms(counted []events.Event) ([]measurement, error) {
	set, err := counters.Open(counted, counters.ThisThread())
	if err != nil {
		return nil, err
	}
	defer set.Close()
	if err := set.Enable(); err != nil {
		return nil, err
	}

	measurements := make([]measurement, len(r.arms))
	totals := make([]counters.Reading, len(r.arms))
	jobs, err := passes(r, r.start, len(r.arms), func(i int, j job, slice int) error {
		before, err := set.Read()
		if err != nil {
			return err
		}
		if err := timeSlice(j, slice, &measurements[i].Elapsed); err != nil {
			return err
		}
		after, err := set.Read()
		if err == nil {
			totals[i] = totals[i].Add(after.Sub(before))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, j := range jobs {
		out, err := j.finish()
		if err != nil {
			return nil, err
		}
		m := &measurements[i]
		m.Counts, m.Tuples, m.Answer, m.Warnings = totals[i].Counts(), out.Tuples, out.Answer, out.Warnings
		m.Figures = map[string]experiment.Figure{}
		maps.Copy(m.Figures, out.Figures)
	}
	return measurements, nil
}

// residentShares returns the share of each arm's time that is left when its data
// is in the cache. It runs a sample of the slices twice over: the second run finds
// the data there, and comes too soon after the first for noise to differ.
func (r round) residentShares() ([]float64, error) {
	cold, hot := make([]time.Duration, len(r.arms)), make([]time.Duration, len(r.arms))
	_, err := passes(r, r.start, r.schedule.samplePasses(), func(i int, j job, slice int) error {
		return errors.Join(timeSlice(j, slice, &cold[i]), timeSlice(j, slice, &hot[i]))
	})
	shares := make([]float64, len(r.arms))
	for i := range shares {
		shares[i] = float64(hot[i]) / float64(cold[i])
	}
	return shares, err
}
