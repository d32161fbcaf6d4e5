// Package experiment runs arms under placements, round after round, and turns
// their samples into results.
//
// Lab variants, a user's commands and PostgreSQL builds are all arms. A round
// gives one sample of every arm under every placement, from fresh processes
// and in shuffled order. Only whole rounds are kept, so that sample i of any
// row pairs with sample i of any other.
package experiment

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// ErrInterrupted is the error of a command whose context has ended.
var ErrInterrupted = errors.New("interrupted")

// An Experiment says what to compare.
type Experiment struct {
	Study  results.Study
	Trials []Trial
	Plan
	// LatencyRatio, of remote to local memory, is for projecting the placements
	// that the host lacks from the samples' ResidentTime. Zero projects nothing.
	LatencyRatio float64
}

// An Arm is one of the things compared. Among arms with the same Params, the first is the baseline.
type Arm struct {
	Name   string
	Params map[string]string
}

// A Trial is a set of arms that can alternate closely, such as within one process.
type Trial struct {
	Arms []Arm
	// Queries is the size of the query set, if the arms run one. The results' intervals will allow for it.
	Queries int
	// Bytes is the memory that a placement must have room for.
	Bytes int64
	// Unavailable, if not nil, is why the host can't run the trial. Its rows then say so.
	Unavailable error
	// Measure returns a sample for each of Arms.
	Measure func(context.Context, Round) ([]Sample, error)
	// Profile, if not nil, does the same work apart from the timed rounds, and
	// returns a profile for each of Arms. It is not called if the process may not record.
	// An arm that has failed may have none.
	Profile func(context.Context, Round) ([]*profile.Profile, error)
	// Unit, if not empty, names the piece of work that a sample is the mean of, such as "run". Each profile must be
	// scaled to UnitsPerProfile of them. So is a row's, and its changes by code path are for one.
	// Otherwise a row's profile is the sum of the rounds'.
	Unit            string
	UnitsPerProfile int
}

// A Round tells a trial where and in what order to run its arms.
type Round struct {
	// Number counts from 0.
	Number  int
	Binding numa.Binding
	// Order is a shuffle of the indexes of the trial's arms.
	Order []int
}

// Measure runs an experiment and adds its rows to the session's results. After
// an error or an interrupt, the rows hold the rounds that had finished.
func (s *Session) Measure(ctx context.Context, e Experiment) error {
	if err := e.resolve(); err != nil {
		return err
	}
	cells, err := e.cells()
	if err != nil {
		return err
	}
	runnable := slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return c.unavailable != nil })
	if len(runnable) == 0 {
		return cells[0].unavailable
	}

	bar := newProgress(s.progress, e.Study.ID)
	defer bar.close()
	load := host.WatchLoad()
	err = s.runRounds(ctx, &e, runnable, bar)
	s.Warn(load.Warning())
	if err == nil && !e.ProfileEveryRound && e.Trials[0].Profile != nil && s.CanProfile() {
		bar.say("profiling", 1)
		s.profileAfterwards(ctx, runnable)
	}
	err = s.CheckInterrupt(ctx, err)
	if runnable[0].rounds() == 0 {
		return err
	}
	return errors.Join(err, s.addRows(&e, cells))
}

// CheckInterrupt returns ErrInterrupted in place of err, and marks the results as interrupted, if the
// context has ended or is about to.
func (s *Session) CheckInterrupt(ctx context.Context, err error) error {
	if err != nil {
		// Ctrl-C also kills a child that is not yet in its own process group. We may see that death
		// before our own signal has ended the context.
		select {
		case <-ctx.Done():
		case <-time.After(signalDelay):
		}
	}
	if ctx.Err() != nil {
		s.Run.Interrupted = true
		return ErrInterrupted
	}
	return err
}

// signalDelay is how long to wait for a signal that is on its way to end the context.
const signalDelay = 250 * time.Millisecond

func (s *Session) runRounds(ctx context.Context, e *Experiment, cells []*cell, bar *progress) error {
	started := time.Now()
	for number := 0; ; number++ {
		samples := make([][]Sample, len(cells))
		for done, i := range rand.Perm(len(cells)) {
			bar.show(number, float64(done)/float64(len(cells)), e.expectedRounds(number, time.Since(started)))
			var err error
			if samples[i], err = cells[i].trial.Measure(ctx, cells[i].round(number)); err != nil {
				return err
			}
			// A signal reaches the measured processes too, and may have cut this sample short.
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		for i, c := range cells {
			c.add(samples[i])
		}
		if e.ProfileEveryRound {
			if err := profileRound(ctx, cells, number); err != nil {
				return err
			}
		}
		if stop, warning := e.spent(number+1, time.Since(started), cells); stop {
			if warning != "" {
				s.Warn(e.Study.ID + ": " + warning)
			}
			return nil
		}
	}
}
