package results

import (
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results/estimate"
)

// A Source says where a figure came from.
type Source string

// The sources.
const (
	PMU        Source = "pmu"         // a hardware counter
	Kernel     Source = "kernel"      // a clock, software event, uprobe count or page query
	TimedLoads Source = "timed-loads" // a sample of loads, timed on the real hardware
	Projected  Source = "projected"   // computed from measured figures; decides nothing

	unavailable Source = "unavailable"
)

// The metrics that reports know by name. Any other is named after its event.
const (
	Time          = "time"
	Tuples        = "tuples"
	NsPerTuple    = "ns-per-tuple"
	LLCMissRatio  = "llc-miss-ratio"
	LLCLoadMisses = "LLC-load-misses"
	SlowLoadRatio = "slow-load-ratio"
	SlowLoads     = "slow-loads"
	RemoteShare   = "remote-share"
	IPC           = "ipc"
)

// The units that reports scale. Any other is printed as it is, and a count has none.
const (
	Seconds     = "s"
	Nanoseconds = "ns"
	Share       = "ratio" // from 0 to 1, printed as a percentage
)

// A Metric is one quantity over all rounds. Make one with [Measured] or [Unavailable].
type Metric struct {
	Source    Source    `json:"source"`
	Unit      string    `json:"unit,omitempty"`
	Value     float64   `json:"-"`
	Low, High float64   `json:"-"` // the 95% interval; NaN with a single sample
	Samples   []float64 `json:"samples,omitempty"`
	Running   float64   `json:"running,omitempty"` // the share of the time that a multiplexed counter ran
	Note      string    `json:"note,omitempty"`    // a caveat, or a projection's formula
	Reason    string    `json:"reason,omitempty"`  // why the metric is unavailable
}

// Measured summarises one sample per round. With no samples, or one that is
// not a number (a ratio of nothing to nothing), the metric is unavailable.
func Measured(source Source, unit string, samples []float64) Metric {
	if len(samples) == 0 {
		return Unavailable("no round finished")
	}
	if !estimate.Finite(samples...) {
		return Unavailable("undefined in at least one round")
	}
	m := Metric{Source: source, Unit: unit, Samples: slices.Clone(samples)}
	centre := estimate.Centre(samples)
	m.Value, m.Low, m.High = centre.Value, centre.Low, centre.High
	if slices.Min(samples) >= 0 {
		m.Low = max(m.Low, 0)
	}
	if unit == Share && slices.Max(samples) <= 1 {
		m.High = min(m.High, 1)
	}
	return m
}

// Unavailable is a metric that this host cannot measure.
func Unavailable(reason string) Metric {
	return Metric{Source: unavailable, Reason: reason, Value: math.NaN(), Low: math.NaN(), High: math.NaN()}
}

// Available reports whether m has a value. The zero Metric has none.
func (m Metric) Available() bool { return m.Source != "" && m.Source != unavailable }

// HasInterval reports whether Low and High exist.
func (m Metric) HasInterval() bool { return len(m.Samples) > 1 && estimate.Finite(m.Low, m.High) }

type (
	metricFields Metric // without the methods
	metricJSON   struct {
		metricFields
		Value *float64 `json:"value,omitempty"`
		Low   *float64 `json:"low,omitempty"`
		High  *float64 `json:"high,omitempty"`
	}
)

// MarshalJSON leaves out the figures that do not exist.
func (m Metric) MarshalJSON() ([]byte, error) {
	out := metricJSON{metricFields: metricFields(m)}
	if m.Available() {
		out.Value = &m.Value
	}
	if m.HasInterval() {
		out.Low, out.High = &m.Low, &m.High
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads an absent figure as NaN.
func (m *Metric) UnmarshalJSON(data []byte) error {
	var in metricJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*m = Metric(in.metricFields)
	m.Value, m.Low, m.High = orNaN(in.Value), orNaN(in.Low), orNaN(in.High)
	switch {
	case m.Source == "":
		return errors.New("a metric has no source")
	case m.Source == unavailable:
		*m = Unavailable(m.Reason)
	case in.Value == nil:
		return errors.New("a metric has a source but no value")
	}
	return nil
}

func orNaN(x *float64) float64 {
	if x == nil {
		return math.NaN()
	}
	return *x
}

func orNil(x float64) *float64 {
	if !estimate.Finite(x) {
		return nil
	}
	return &x
}
