// Package estimate is the statistics of paired rounds.
package estimate

import (
	"math"
	"slices"
	"sync"

	"github.com/aclements/go-moremath/stats"
	"gonum.org/v1/gonum/stat/distuv"
)

// alpha is the error rate that intervals are built for. It is below the
// promised 5% because the t distribution only approximates a trimmed mean's,
// and because a run may stop when its interval looks narrow.
const alpha = 0.03

// TrimmedMean estimates the centre of xs and the half-width of its interval,
// leaving out the highest and the lowest fifth, so that a few disturbed rounds
// move neither (Tukey and McLaughlin, 1963; the standard error is Yuen's).
func TrimmedMean(xs []float64) (centre, margin float64) {
	n := len(xs)
	cut := n / 5
	sorted := slices.Sorted(slices.Values(xs))
	kept := sorted[cut : n-cut]
	lowest, highest := kept[0], kept[len(kept)-1]
	if n < minTrimmed || lowest == highest {
		// Ties among small counts would pass for a perfect measurement.
		return mean(xs)
	}
	for i, x := range sorted {
		sorted[i] = min(max(x, lowest), highest)
	}
	h := float64(len(kept))
	standardError := math.Sqrt(float64(n-1) * stats.Variance(sorted) / (h * (h - 1)))
	return stats.Mean(kept), studentT(h-1) * standardError
}

// minTrimmed is the fewest rounds that can spare their highest and lowest.
const minTrimmed = 7

// mean is Student's estimate. The margin of a single value is NaN.
func mean(xs []float64) (centre, margin float64) {
	n := float64(len(xs))
	if n < 2 {
		return stats.Mean(xs), math.NaN()
	}
	return stats.Mean(xs), studentT(n-1) * stats.StdDev(xs) / math.Sqrt(n)
}

// studentT is the t that is exceeded, in either direction, with probability alpha.
func studentT(freedom float64) float64 {
	t, known := quantiles.Load(freedom)
	if !known {
		t = distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - alpha/2)
		quantiles.Store(freedom, t)
	}
	return t.(float64)
}

// quantiles spares studentT a search that costs more than all the rest of an estimate.
var quantiles sync.Map

// pairwise applies f to the rounds that a and b share.
func pairwise(a, b []float64, f func(a, b float64) float64) []float64 {
	out := make([]float64, min(len(a), len(b)))
	for i := range out {
		out[i] = f(a[i], b[i])
	}
	return out
}

func minus(a, b float64) float64    { return a - b }
func over(a, b float64) float64     { return a / b }
func logRatio(a, b float64) float64 { return math.Log(a / b) }

// Finite reports whether all of xs are numbers.
func Finite(xs ...float64) bool {
	return !slices.ContainsFunc(xs, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}
