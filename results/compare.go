package results

import (
	"encoding/json"
	"fmt"

	"github.com/cacheprof/cacheprof/results/estimate"
	"github.com/cacheprof/cacheprof/results/internal/figure"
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
	r := estimate.RatioOf(samples, baseline)
	return Comparison{Ratio: r.Value, Low: r.Low, High: r.High, Verdict: []Verdict{Lower, Unclear, Higher}[1+r.Sign]}
}

// HasInterval reports whether Low and High exist.
func (c Comparison) HasInterval() bool { return c.Verdict != "" && estimate.Finite(c.Low, c.High) }

// String gives the change and its interval, as in "-2.4% [-3.1%, -1.6%]".
func (c Comparison) String() string {
	switch {
	case c.Verdict == "" || !estimate.Finite(c.Ratio):
		return "no ratio"
	case c.Projected:
		return fmt.Sprintf("%s%% (projected)", figure.Change(c.Ratio))
	case !c.HasInterval():
		return fmt.Sprintf("%s%% (one round)", figure.Change(c.Ratio))
	}
	return fmt.Sprintf("%s%% [%s%%, %s%%]", figure.Change(c.Ratio), figure.Change(c.Low), figure.Change(c.High))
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
