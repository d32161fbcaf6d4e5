package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// minTrendRounds is the fewest rounds that can show a trend.
	minTrendRounds = 6
	// trendAlpha is low, since every row of a table is tested.
	trendAlpha = 0.01
	// minTrend is the smallest difference between the ends of a trend that is worth telling.
	minTrend = 0.03
)

// Ends are the ratios in the fastest and in the slowest round, on a line fitted to all rounds.
type Ends struct{ Fast, Slow End }

// An End is the ratio in rounds where the baseline has some value.
type End struct {
	Baseline float64
	Interval
}

// findEnds returns nil unless the ratio depends on a state of the host that slows both series.
//
// The test is that one series over the other rises with that other. A series' own noise can only
// make that fraction fall as it rises, so a noisy arm is never taken for a changing host.
func findEnds(samples, baseline []float64, errorRate float64) *Ends {
	if ends := risingEnds(samples, baseline, errorRate); ends != nil {
		return ends
	}
	ends := risingEnds(baseline, samples, errorRate)
	if ends == nil {
		return nil
	}
	swap := func(e End) End { return End{e.Baseline * e.Value, Interval{1 / e.Value, 1 / e.High, 1 / e.Low}} }
	return &Ends{swap(ends.Fast), swap(ends.Slow)}
}

func risingEnds(samples, baseline []float64, errorRate float64) *Ends {
	x, y := logarithms(baseline), logarithms(quotients(samples, baseline))
	if len(x) < minTrendRounds || !Finite(y...) {
		return nil
	}
	fit := fitLine(x, y)
	fast, slow := fit.at(slices.Min(x)), fit.at(slices.Max(x))
	if rises := fit.slope(errorRate).Low > 0; !rises || slow.Value-fast.Value < minTrend {
		return nil
	}
	return &Ends{End{slices.Min(baseline), fast.exp()}, End{slices.Max(baseline), slow.exp()}}
}

// Drift reports whether the rows, which hold positive times, got slower or faster from round to
// round. The change is that from the first half of the rounds to the second: 0.1 for 10% slower.
func Drift(rows [][]float64) (change float64, drifted bool) {
	n := len(slices.MinFunc(rows, func(a, b []float64) int { return len(a) - len(b) }))
	if n < minTrendRounds {
		return 0, false
	}
	level := make([]float64, n)
	for _, times := range rows {
		floats.AddScaled(level, 1/float64(len(rows)), logarithms(times[:n]))
	}
	change = math.Expm1(Median(level[n/2:]) - Median(level[:n/2]))
	slope := fitLine(floats.Span(make([]float64, n), 0, 1), level).slope(trendAlpha)
	return change, math.Abs(change) >= minTrend && sign(slope.Low, slope.High) != 0
}

// A line is a least-squares fit. Its intervals use the error that each point has when it is left
// out of the fit (HC3), so that one disturbed round makes no trend.
type line struct {
	y, errors []float64
	meanX     float64
	// The slope is the sum of each y times its weight.
	slopeWeights []float64
}

func fitLine(x, y []float64) line {
	n := float64(len(x))
	meanX, variance := stat.PopMeanVariance(x, nil)
	intercept, slope := stat.LinearRegression(x, y, nil, false)
	l := line{y: y, meanX: meanX}
	for i := range x {
		weight := (x[i] - meanX) / (n * variance)
		leverage := 1/n + weight*(x[i]-meanX)
		l.slopeWeights = append(l.slopeWeights, weight)
		l.errors = append(l.errors, (y[i]-intercept-slope*x[i])/(1-leverage))
	}
	return l
}

func (l line) slope(errorRate float64) Interval { return l.weightedSum(l.slopeWeights, errorRate) }

func (l line) at(x float64) Interval {
	weights := floats.ScaleTo(make([]float64, len(l.y)), x-l.meanX, l.slopeWeights)
	floats.AddConst(1/float64(len(l.y)), weights)
	return l.weightedSum(weights, alpha)
}

func (l line) weightedSum(weights []float64, errorRate float64) Interval {
	standardError := floats.Norm(floats.MulTo(make([]float64, len(weights)), weights, l.errors), 2)
	return around(floats.Dot(weights, l.y), studentT(len(l.y)-2, errorRate)*standardError)
}
