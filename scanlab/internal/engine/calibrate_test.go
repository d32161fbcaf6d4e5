package engine_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
)

func TestMissThreshold(t *testing.T) {
	for _, c := range []struct {
		hit, miss, threshold uint64
		refusal              string
	}{
		{hit: 100, miss: 400, threshold: 250},
		{hit: 0, miss: 3, refusal: "too coarse"},
		{hit: 60, miss: 62, refusal: "doesn't tell"},
	} {
		got, err := engine.MissThreshold(c.hit, c.miss)
		if got != c.threshold || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}

// The lab calibrates in every round, and one refusal costs a run its miss figure.
// Only amd64 is sure to have a timer that is fine enough, but every backend's instructions must run.
func TestCalibrate(t *testing.T) {
	memory := slices.Repeat([]byte{7}, 8<<20)
	for range 3 {
		threshold, err := engine.Calibrate(engine.NewTable(memory))
		if (threshold == 0) != (err != nil) || err != nil && runtime.GOARCH == "amd64" {
			t.Errorf("got %d, %v", threshold, err)
		}
	}
	if slices.ContainsFunc(memory, func(b byte) bool { return b != 7 }) {
		t.Error("the table changed")
	}
	if _, err := engine.Calibrate(engine.NewTable(nil)); err == nil {
		t.Error("calibrated on no memory")
	}
}
