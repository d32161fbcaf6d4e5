package estimate

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// A Ratio is an estimate of samples over their baseline. Its interval always contains the ratio of their totals.
type Ratio struct {
	Interval
	// Sign is -1 or 1 if the samples are clearly lower or higher than the baseline.
	Sign int
	// Uneven is set if slow rounds put the ratio of the totals outside the typical round's interval.
	Uneven *Uneven
	// Ends is set if the ratio depends on how slow the round was. The interval then spans both.
	Ends *Ends
}

// Uneven holds two ratios that disagree.
type Uneven struct{ Typical, Total float64 }

// RatioOf estimates samples over baseline, paired by round.
func RatioOf(samples, baseline []float64) Ratio { return RatioAmong(1, samples, baseline) }

// RatioAmong is RatioOf for one of a set of n. See [Contrast.Among].
func RatioAmong(n int, samples, baseline []float64) Ratio {
	samples, baseline = sharedRounds(samples, baseline)
	r := Fraction(samples, baseline).Among(n).Estimate()
	if r.Ends = findEnds(samples, baseline, trendAlpha/float64(n)); r.Ends != nil {
		r.Low = min(r.Low, r.Ends.Fast.Value, r.Ends.Slow.Value)
		r.High = max(r.High, r.Ends.Fast.Value, r.Ends.Slow.Value)
		r.Sign = sign(r.Low-1, r.High-1)
	}
	return r
}

func sharedRounds(a, b []float64) (_, _ []float64) {
	n := min(len(a), len(b))
	return a[:n], b[:n]
}

// A Contrast is a product of fractions.
type Contrast struct {
	fractions []fraction
	errorRate float64
}

// A fraction holds two series with a value for each round.
type fraction struct{ numerator, denominator []float64 }

// Fraction is a over b.
func Fraction(a, b []float64) Contrast { return Contrast{[]fraction{{a, b}}, alpha} }

// RatioOfRatios is a/b over c/d. It says whether one gain or penalty is larger than another.
func RatioOfRatios(a, b, c, d []float64) Contrast { return Contrast{[]fraction{{a, b}, {d, c}}, alpha} }

// Among returns the contrast as one of a set of n, such as one query of many. Its interval is wider,
// so that those of the whole set and of its geometric mean all hold together in 95% of experiments.
func (c Contrast) Among(n int) Contrast {
	if n > 1 {
		c.errorRate = setAlpha / float64(n)
	}
	return c
}

// Estimate uses the rounds that all the series share.
func (c Contrast) Estimate() Ratio {
	n := c.Rounds()
	if n == 0 {
		return Ratio{Interval: around(math.NaN(), 0)}
	}
	c = c.pick(func(xs []float64) []float64 { return xs[:n] })
	numerators, denominators := c.products()
	logs := logarithms(floats.DivTo(make([]float64, n), numerators, denominators))
	if !Finite(logs...) {
		return byDifference(numerators, denominators, c.errorRate)
	}

	var r Ratio
	estimate := trimmedMean(logs, c.errorRate)
	// Exact counts agree in every round, up to rounding.
	const rounding = 1e-12
	if total := c.logTotal(); total < estimate.Low-rounding || total > estimate.High+rounding {
		r.Uneven = &Uneven{Typical: math.Exp(estimate.Value), Total: math.Exp(total)}
		outlier := farthest(logs, estimate.Value)
		rest := c.pick(func(xs []float64) []float64 { return without(xs, outlier) })
		estimate = reconcile(estimate, c.totalInterval(estimate.Value), estimate.contains(rest.logTotal()))
	}
	// Two noisy rounds of a large set give a bound that would overflow. Nothing is a million times slower.
	estimate.High = min(estimate.High, max(estimate.Value, c.logTotal())+math.Log(1e6))
	r.Interval, r.Sign = estimate.exp(), sign(estimate.Low, estimate.High)
	return r
}

// Rounds is the number of rounds that all the series share.
func (c Contrast) Rounds() int {
	n := math.MaxInt
	for _, f := range c.fractions {
		n = min(n, len(f.numerator), len(f.denominator))
	}
	return n
}

// pick returns the contrast with only some rounds of each series.
func (c Contrast) pick(rounds func([]float64) []float64) Contrast {
	picked := make([]fraction, len(c.fractions))
	for i, f := range c.fractions {
		picked[i].numerator, picked[i].denominator = rounds(f.numerator), rounds(f.denominator)
	}
	return Contrast{picked, c.errorRate}
}

// products multiplies the fractions, round by round.
func (c Contrast) products() (numerators, denominators []float64) {
	numerators, denominators = make([]float64, c.Rounds()), make([]float64, c.Rounds())
	floats.AddConst(1, numerators)
	floats.AddConst(1, denominators)
	for _, f := range c.fractions {
		floats.Mul(numerators, f.numerator)
		floats.Mul(denominators, f.denominator)
	}
	return numerators, denominators
}

// logTotal is the logarithm of the contrast of the series' sums.
func (c Contrast) logTotal() (total float64) {
	for _, f := range c.fractions {
		total += math.Log(floats.Sum(f.numerator) / floats.Sum(f.denominator))
	}
	return total
}

// totalInterval is the delta method's interval for logTotal.
//
// Towards the typical round, it takes the margin on the linear scale, as a paired t-test does. On
// the logarithmic scale, three long stalls that fell on one arm by chance would pass for a change.
func (c Contrast) totalInterval(typical float64) Interval {
	influence := make([]float64, c.Rounds())
	for _, f := range c.fractions {
		floats.AddScaled(influence, 1/stat.Mean(f.numerator, nil), f.numerator)
		floats.AddScaled(influence, -1/stat.Mean(f.denominator, nil), f.denominator)
	}
	total, away := c.logTotal(), mean(influence, c.errorRate).High
	towards := -math.Log(max(1-away, 0))
	if total > typical {
		return Interval{total, total - towards, total + away}
	}
	return Interval{total, total - away, total + towards}
}

// byDifference serves a count that is 0 in some rounds: it has no ratio there, but it has a difference.
func byDifference(samples, baseline []float64, errorRate float64) Ratio {
	change := mean(floats.SubTo(make([]float64, len(samples)), samples, baseline), errorRate)
	r := Ratio{Interval: around(math.NaN(), 0), Sign: sign(change.Low, change.High)}
	if base := stat.Mean(baseline, nil); base > 0 {
		r.Interval = Interval{max(1+change.Value/base, 0), max(1+change.Low/base, 0), 1 + change.High/base}
	}
	return r
}

// quotients divides a by b, round by round.
func quotients(a, b []float64) []float64 {
	a, b = sharedRounds(a, b)
	return floats.DivTo(make([]float64, len(a)), a, b)
}

func logarithms(xs []float64) []float64 {
	logs := make([]float64, len(xs))
	for i, x := range xs {
		logs[i] = math.Log(x)
	}
	return logs
}

func sign(low, high float64) int {
	switch {
	case high < 0:
		return -1
	case low > 0:
		return 1
	}
	return 0
}
