package estimate

import (
	"math"

	"github.com/aclements/go-moremath/stats"
)

// A Ratio is an estimate with its 95% interval. What does not exist is NaN.
type Ratio struct {
	Value, Low, High float64
	Sign             int // -1 or 1 if the samples are clearly lower or higher than the baseline
}

// RatioOf estimates samples over baseline, paired by round.
func RatioOf(samples, baseline []float64) Ratio {
	r := Ratio{Value: math.NaN(), Low: math.NaN(), High: math.NaN()}
	logs := pairwise(samples, baseline, logRatio)
	if len(logs) == 0 {
		return r
	}
	if Finite(logs...) {
		centre, margin := TrimmedMean(logs)
		return Ratio{math.Exp(centre), math.Exp(centre - margin), math.Exp(centre + margin), sign(centre-margin, centre+margin)}
	}

	// A count that is 0 in some rounds has no ratio there, but it has a difference.
	change, margin := mean(pairwise(samples, baseline, minus))
	low, high := change-margin, change+margin
	r.Sign = sign(low, high)
	if base := stats.Mean(baseline[:len(logs)]); base > 0 {
		r.Value, r.Low, r.High = max(1+change/base, 0), max(1+low/base, 0), 1+high/base
	}
	return r
}

// Quotients divides a by b, round by round. The ratio of two such series says
// whether one gain or penalty is larger than another.
func Quotients(a, b []float64) []float64 { return pairwise(a, b, over) }

func sign(low, high float64) int {
	switch {
	case high < 0:
		return -1
	case low > 0:
		return 1
	}
	return 0
}

const (
	minSettled  = 10 // the fewest rounds whose spread is worth stopping on
	settleEvery = 5  // every look is another chance to stop on a lucky streak
)

// Settled reports whether the interval of [RatioOf] is within ±width (0.01 for
// 1%) of its ratio, so that measuring can stop. Ask after every round.
//
// It looks at the width alone, never at the verdict. Stopping at the first
// narrow interval would favour the runs that underestimate their noise, so
// the first half of the rounds must also have predicted this width.
func Settled(samples, baseline []float64, width float64) bool {
	n := min(len(samples), len(baseline))
	if n < minSettled || n%settleEvery != 0 {
		return false
	}
	margin := func(rounds int) float64 {
		r := RatioOf(samples[:rounds], baseline[:rounds])
		return r.High/r.Value - 1
	}
	return margin(n) <= width && margin(n/2)/math.Sqrt2 <= width
}
