package estimate

import "math"

const (
	minSettled  = 10 // the fewest rounds whose spread is worth stopping on
	settleEvery = 5  // every look is another chance to stop on a lucky streak
)

// Margin is how far the interval reaches from the value on its longer side, as a share: 0.01 for 1%.
func (i Interval) Margin() float64 { return max(i.High/i.Value, i.Value/i.Low) - 1 }

// Settled reports whether the estimate's margin is at most width, so that measuring can stop.
// Ask after every round.
//
// It looks at the width alone, never at the verdict. Stopping at the first narrow interval would
// favour the runs that underestimate their noise, so the first half of the rounds must also have
// predicted this width.
func (c Contrast) Settled(width float64) bool {
	n := c.Rounds()
	if n < minSettled || n%settleEvery != 0 {
		return false
	}
	firstHalf := c.pick(func(xs []float64) []float64 { return xs[:n/2] })
	return c.Estimate().Margin() <= width && firstHalf.Estimate().Margin()/math.Sqrt2 <= width
}
