package results

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/aclements/go-moremath/stats"
)

// A Comparison is a ratio of two metrics with its 95% interval.
type Comparison struct {
	Ratio     float64 // NaN if the baseline is 0
	Low, High float64 // NaN with a single round, or if projected
	Verdict   Verdict
	Projected bool // rests on a projected figure, so the verdict is Unclear
}

// Compare estimates samples over baseline, paired by round.
func Compare(samples, baseline []float64) Comparison {
	logs := pairwise(samples, baseline, logRatio)
	if len(logs) == 0 {
		return noComparison()
	}
	if allFinite(logs) {
		centre, margin := trimmedMean(logs)
		return Comparison{
			Ratio: math.Exp(centre), Low: math.Exp(centre - margin), High: math.Exp(centre + margin),
			Verdict: sign(centre-margin, centre+margin),
		}
	}

	// A count that is 0 in some rounds has no ratio there, but it has a difference.
	change, margin := mean(pairwise(samples, baseline, minus))
	low, high := change-margin, change+margin
	c := noComparison()
	c.Verdict = sign(low, high)
	if base := stats.Mean(baseline[:len(logs)]); base > 0 {
		c.Ratio, c.Low, c.High = max(1+change/base, 0), max(1+low/base, 0), 1+high/base
	}
	return c
}

// CompareRatios estimates a/aBase over b/bBase, paired by round: whether one
// gain or penalty is larger than another.
func CompareRatios(a, aBase, b, bBase []float64) Comparison {
	return Compare(pairwise(a, aBase, over), pairwise(b, bBase, over))
}

const (
	minSettled  = 10 // the fewest rounds whose spread is worth stopping on
	settleEvery = 5  // every look is another chance to stop on a lucky streak
)

// Settled reports whether the interval of [Compare] is within ±width (0.01 for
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
		c := Compare(samples[:rounds], baseline[:rounds])
		return c.High/c.Ratio - 1
	}
	return margin(n) <= width && margin(n/2)/math.Sqrt2 <= width
}

func noComparison() Comparison {
	return Comparison{Ratio: math.NaN(), Low: math.NaN(), High: math.NaN(), Verdict: Unclear}
}

func sign(low, high float64) Verdict {
	switch {
	case high < 0:
		return Lower
	case low > 0:
		return Higher
	}
	return Unclear
}

// HasInterval reports whether Low and High exist.
func (c Comparison) HasInterval() bool { return c.Verdict != "" && finite(c.Low) && finite(c.High) }

// String gives the change and its interval, as in "-2.4% [-3.1%, -1.6%]".
func (c Comparison) String() string {
	switch {
	case c.Verdict == "" || !finite(c.Ratio):
		return "no ratio"
	case c.Projected:
		return fmt.Sprintf("%+.1f%% (projected)", 100*(c.Ratio-1))
	case !c.HasInterval():
		return fmt.Sprintf("%+.1f%% (one round)", 100*(c.Ratio-1))
	}
	return fmt.Sprintf("%+.1f%% [%+.1f%%, %+.1f%%]", 100*(c.Ratio-1), 100*(c.Low-1), 100*(c.High-1))
}

type comparisonJSON struct {
	Ratio     *float64 `json:"ratio,omitempty"`
	Low       *float64 `json:"low,omitempty"`
	High      *float64 `json:"high,omitempty"`
	Verdict   Verdict  `json:"verdict"`
	Projected bool     `json:"projected,omitempty"`
}

// MarshalJSON leaves out the figures that do not exist.
func (c Comparison) MarshalJSON() ([]byte, error) {
	return json.Marshal(comparisonJSON{orNil(c.Ratio), orNil(c.Low), orNil(c.High), c.Verdict, c.Projected})
}

// UnmarshalJSON reads an absent figure as NaN.
func (c *Comparison) UnmarshalJSON(data []byte) error {
	var in comparisonJSON
	err := json.Unmarshal(data, &in)
	*c = Comparison{orNaN(in.Ratio), orNaN(in.Low), orNaN(in.High), in.Verdict, in.Projected}
	return err
}
