package experiment

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results/profiles"
)

// A cell is one trial under one placement, and what it has measured so far.
type cell struct {
	trial     *Trial
	placement numa.Placement
	binding   numa.Binding
	// unavailable says why the host can't run the trial, or give the placement.
	unavailable error
	// projectFrom is the trial's local cell, if this cell is to be projected.
	projectFrom *cell

	samples  [][]Sample        // by arm, then round
	profiles []profiles.Rounds // by arm
}

// cells lays the experiment out in the order of its rows.
func (e *Experiment) cells() ([]*cell, error) {
	var all []*cell
	for i := range e.Trials {
		var cells []*cell
		for _, placement := range e.Placements {
			c, err := newCell(&e.Trials[i], placement, e.CPU)
			if err != nil {
				return nil, err
			}
			cells = append(cells, c)
		}
		if e.LatencyRatio > 0 {
			var err error
			if cells, err = linkProjections(cells, e.CPU); err != nil {
				return nil, err
			}
		}
		all = append(all, cells...)
	}
	return all, nil
}

func newCell(trial *Trial, placement numa.Placement, cpu int) (*cell, error) {
	binding, err := numa.Resolve(placement, cpu)
	if err == nil && trial.Bytes > 0 {
		err = mem.Fits(binding, trial.Bytes)
	}
	if err != nil && !errors.Is(err, numa.ErrUnavailable) {
		return nil, err
	}
	return &cell{
		trial: trial, placement: placement, binding: binding, unavailable: cmp.Or(trial.Unavailable, err),
		samples: make([][]Sample, len(trial.Arms)), profiles: make([]profiles.Rounds, len(trial.Arms)),
	}, nil
}

// linkProjections points the cells of one trial that need a projection at the
// local cell, which it adds if the user left it out.
func linkProjections(cells []*cell, cpu int) ([]*cell, error) {
	lacking := slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool {
		return c.unavailable == nil || remoteShare[c.placement] == 0
	})
	if len(lacking) == 0 {
		return cells, nil
	}
	local := slices.IndexFunc(cells, func(c *cell) bool { return c.placement == numa.Local })
	if local < 0 {
		c, err := newCell(cells[0].trial, numa.Local, cpu)
		if err != nil {
			return nil, err
		}
		cells = slices.Insert(cells, 0, c)
		local = 0
	}
	if cells[local].unavailable == nil {
		for _, c := range lacking {
			c.projectFrom = cells[local]
		}
	}
	return cells, nil
}

func (c *cell) round(number int) Round {
	return Round{Number: number, Binding: c.binding, Order: rand.Perm(len(c.trial.Arms))}
}

func (c *cell) add(samples []Sample) {
	for arm, sample := range samples {
		c.samples[arm] = append(c.samples[arm], sample)
	}
}

func (c *cell) rounds() int { return len(c.samples[0]) }

// times returns an arm's seconds in each round, or nil if it has failed in any.
func (c *cell) times(arm int) []float64 {
	if c.failed(arm) {
		return nil
	}
	return seconds(c.samples[arm])
}

func (c *cell) failed(arm int) bool {
	return slices.ContainsFunc(c.samples[arm], func(s Sample) bool { return s.Error != "" })
}

// baseline returns the index of the arm that another is compared with.
func (c *cell) baseline(arm int) int {
	return slices.IndexFunc(c.trial.Arms, c.trial.Arms[arm].sameParams)
}

// isCompared reports whether an arm is the baseline of any other.
func (c *cell) isCompared(arm int) bool {
	return slices.ContainsFunc(c.trial.Arms[arm+1:], c.trial.Arms[arm].sameParams)
}

func (a Arm) sameParams(other Arm) bool { return maps.Equal(a.Params, other.Params) }
