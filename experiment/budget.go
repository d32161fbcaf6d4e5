package experiment

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/estimate"
)

// A Budget says when an experiment has had enough rounds.
type Budget struct {
	// Rounds, if not 0, is their exact number, and the other fields don't apply.
	Rounds int
	// Precision is the half-width that every arm's interval against its baseline should reach: 0.01 for ±1%.
	Precision float64
	// InPoints takes Precision as a share of the baseline's time, not of a faster arm's own.
	// An arm that is 20 times as fast then doesn't hold the others up.
	InPoints bool
	// TimeLimit stops the rounds short of that precision, but never before minRounds.
	TimeLimit time.Duration
}

const (
	minRounds = 3
	// MaxRounds bounds the size of a results file.
	MaxRounds = 10_000
)

// A clock is a budget being spent.
type clock struct {
	Budget
	started time.Time
}

func (b Budget) start() clock { return clock{b, time.Now()} }

// expectedRounds is the most rounds that the budget allows at the pace so far, or 0 if that is unknown.
func (c clock) expectedRounds(done int) int {
	if c.Rounds > 0 || done == 0 {
		return c.Rounds
	}
	fit := float64(done) * c.TimeLimit.Seconds() / time.Since(c.started).Seconds()
	return max(int(min(fit, MaxRounds)), minRounds)
}

// spent reports whether to stop, with a warning if the precision was not reached.
func (c clock) spent(done int, cells []*cell) (stop bool, warning string) {
	if c.Rounds > 0 {
		return done >= c.Rounds, ""
	}
	if c.settled(cells) {
		return true, ""
	}
	if done < c.expectedRounds(done) {
		return false, ""
	}
	if widest := c.widestInterval(cells); widest > c.Precision {
		warning = fmt.Sprintf("after %d rounds the widest interval is ±%.2g%%, not yet ±%.2g%%; "+
			"a longer --time-limit than %v would narrow it", done, 100*widest, 100*c.Precision, c.TimeLimit)
	}
	return true, warning
}

func (c clock) settled(cells []*cell) bool {
	for times, baseline := range comparisons(cells) {
		if !estimate.Settled(times, baseline, c.Precision/c.scale(results.Compare(times, baseline))) {
			return false
		}
	}
	return true
}

// scale turns a width relative to the ratio into one that Precision applies to.
func (b Budget) scale(c results.Comparison) float64 {
	if b.InPoints {
		return min(c.Ratio, 1)
	}
	return 1
}

func (b Budget) widestInterval(cells []*cell) (halfWidth float64) {
	for times, baseline := range comparisons(cells) {
		c := results.Compare(times, baseline)
		halfWidth = max(halfWidth, (c.High-c.Low)/2/c.Ratio*b.scale(c))
	}
	return halfWidth
}

// comparisons yields the times of each arm with those of its baseline. An arm
// that is alone is compared with a constant, so that its own interval counts.
func comparisons(cells []*cell) iter.Seq2[[]float64, []float64] {
	return func(yield func(times, baseline []float64) bool) {
		for _, c := range cells {
			for arm, samples := range c.samples {
				baseline := slices.Repeat(seconds(samples[:1]), len(samples))
				if base := c.baseline(arm); base != arm {
					baseline = seconds(c.samples[base])
				} else if c.isCompared(arm) {
					continue
				}
				if !yield(seconds(samples), baseline) {
					return
				}
			}
		}
	}
}
