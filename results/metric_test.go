package results

import (
	"encoding/json"
	"math"
	"testing"
)

func TestMetricJSONHasOnlyWhatWasMeasured(t *testing.T) {
	for want, m := range map[string]Metric{
		`{"source":"kernel","value":0,"samples":[0]}`:                         Measured(Kernel, "", []float64{0}),
		`{"source":"pmu","value":0,"low":0,"high":0,"samples":[0,0]}`:         Measured(PMU, "", []float64{0, 0}),
		`{"source":"kernel","unit":"s","value":0.1,"samples":[0.1]}`:          Measured(Kernel, Seconds, []float64{0.1}),
		`{"source":"kernel","value":3}`:                                       {Source: Kernel, Value: 3},
		`{"source":"unavailable","reason":"no PMU"}`:                          Unavailable("no PMU"),
		`{"source":"unavailable","reason":"no round finished"}`:               Measured(Kernel, "", nil),
		`{"source":"unavailable","reason":"undefined in at least one round"}`: Measured(PMU, Share, []float64{1, math.NaN()}),

		`{"source":"pmu","unit":"ratio","value":0.5,"low":0,"high":1,"samples":[0.25,0.75]}`: Measured(PMU, Share, []float64{0.25, 0.75}),
	} {
		sameJSON(t, []byte(want), must(json.Marshal(m)))
	}
}

func TestMeasuredCountsStallsThatRepeat(t *testing.T) {
	once := Measured(Kernel, Seconds, []float64{1.01, 0.99, 1, 9, 1.02, 0.98, 1, 1.01, 0.99, 1})
	if math.Abs(once.Value-1) > 0.01 || once.Low < 0.98 || once.High < 1.8 {
		t.Errorf("got %v [%v, %v], want about 1, and an interval that reaches the mean", once.Value, once.Low, once.High)
	}
	twice := Measured(Kernel, Seconds, []float64{1.01, 0.99, 1, 9, 1.02, 0.98, 1, 1.01, 0.99, 9})
	if math.Abs(twice.Value-2.6) > 0.01 {
		t.Errorf("got %v, want the mean, 2.6", twice.Value)
	}
}
