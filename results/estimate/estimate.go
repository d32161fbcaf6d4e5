// Package estimate is the statistics of paired rounds. docs/results.md explains the method.
package estimate

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// alpha is the error rate that intervals are built for. It is below the promised 5% because the
// t distribution only approximates a trimmed mean's, and because a run may stop when its interval
// looks narrow.
const alpha = 0.03

// setAlpha is the error rate that the members of a set share, by Bonferroni's rule. It is what alpha, which
// the set's geometric mean takes, leaves of the 5%, less a margin for the far tails of a trimmed mean.
const setAlpha = 0.005

// An Interval is an estimate with its 95% confidence interval. What does not exist is NaN.
type Interval struct{ Value, Low, High float64 }

func around(value, margin float64) Interval { return Interval{value, value - margin, value + margin} }

func (i Interval) contains(x float64) bool { return i.Low <= x && x <= i.High }

func (i Interval) exp() Interval {
	return Interval{math.Exp(i.Value), math.Exp(i.Low), math.Exp(i.High)}
}

// Centre estimates what one round of xs takes. Its interval always contains their mean.
func Centre(xs []float64) Interval {
	typical, all := trimmedMean(xs, alpha), mean(xs, alpha)
	if len(xs) < 2 || typical.contains(all.Value) {
		return typical
	}
	rest := without(xs, farthest(xs, typical.Value))
	return reconcile(typical, all, typical.contains(stat.Mean(rest, nil)))
}

// reconcile joins the estimate for a typical round with that for the total, which lies outside it.
//
// Rare slow rounds may be the host's or the arm's own, so the interval spans both readings. As slow
// rounds keep falling on one side, the total's interval moves off the typical one and takes over.
// The value is the total, unless a single round made the difference.
func reconcile(typical, total Interval, singleRound bool) Interval {
	joined := total
	if total.Value > typical.Value {
		joined.Low = max(total.Low, typical.Low)
	} else {
		joined.High = min(total.High, typical.High)
	}
	if singleRound && joined.contains(typical.Value) {
		joined.Value = typical.Value
	}
	return joined
}

// minTrimmed is the fewest rounds that can spare their highest and lowest.
const minTrimmed = 7

// trimmedMean leaves out the highest and the lowest fifth of xs, so that a few disturbed rounds
// move neither the value nor the interval (Tukey and McLaughlin, 1963; the standard error is Yuen's).
func trimmedMean(xs []float64, errorRate float64) Interval {
	n := len(xs)
	cut := n / 5
	sorted := slices.Sorted(slices.Values(xs))
	kept := sorted[cut : n-cut]
	lowest, highest := kept[0], kept[len(kept)-1]
	if n < minTrimmed || lowest == highest {
		// Ties among small counts would pass for a perfect measurement.
		return mean(xs, errorRate)
	}
	for i, x := range sorted {
		sorted[i] = min(max(x, lowest), highest)
	}
	h := float64(len(kept))
	standardError := math.Sqrt(float64(n-1) * stat.Variance(sorted, nil) / (h * (h - 1)))
	return around(stat.Mean(kept, nil), studentT(len(kept)-1, errorRate)*standardError)
}

// mean is Student's estimate. A single value has no interval.
func mean(xs []float64, errorRate float64) Interval {
	if len(xs) < 2 {
		return around(xs[0], math.NaN())
	}
	value, deviation := stat.MeanStdDev(xs, nil)
	return around(value, studentT(len(xs)-1, errorRate)*stat.StdErr(deviation, float64(len(xs))))
}

// studentT is the t that is exceeded, in either direction, with the given probability.
func studentT(freedom int, probability float64) float64 {
	key := [2]float64{float64(freedom), probability}
	t, known := quantiles.Load(key)
	if !known {
		t = distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(1 - probability/2)
		quantiles.Store(key, t)
	}
	return t.(float64)
}

// quantiles spares studentT a search that costs more than all the rest of an estimate.
var quantiles sync.Map

// farthest returns the index of the value that is farthest from centre.
func farthest(xs []float64, centre float64) (index int) {
	for i, x := range xs {
		if math.Abs(x-centre) > math.Abs(xs[index]-centre) {
			index = i
		}
	}
	return index
}

func without(xs []float64, index int) []float64 { return slices.Concat(xs[:index], xs[index+1:]) }

// Median returns the middle value of xs, or the mean of the middle two.
func Median(xs []float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	return (sorted[(len(xs)-1)/2] + sorted[len(xs)/2]) / 2
}

// Finite reports whether all of xs are numbers.
func Finite(xs ...float64) bool {
	return !slices.ContainsFunc(xs, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}
