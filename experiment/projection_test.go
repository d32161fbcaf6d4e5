package experiment

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

func TestProjectionStretchesOnlyTheWaiting(t *testing.T) {
	sample := func(resident float64) Sample {
		return Sample{Elapsed: 10 * time.Second, Figures: map[string]Figure{ResidentTime: {Source: results.Projected, Value: resident}}}
	}
	local := Row(Arm{Name: "a"}, numa.Local, sample(6), sample(11))
	for placement, want := range map[numa.Placement][]float64{numa.Remote: {14, 10}, numa.Interleave: {12, 10}} {
		row := Row(Arm{Name: "a"}, placement)
		project(&row, local, 2, errors.New("one node"))
		if got := row.Metrics[results.Time]; got.Source != results.Projected || !slices.Equal(got.Samples, want) || row.PagesByNode != nil {
			t.Errorf("%s: got %+v, want %v", placement, row, want)
		}
	}

	run := &results.Run{Rows: []results.Row{Row(Arm{Name: "a"}, numa.Local, sample(6)), Row(Arm{Name: "a"}, numa.Remote, sample(6))}}
	want := []string{"Projected with a latency ratio of 2, the remote times would have been off by +40.0% to +40.0%."}
	if got := checkProjections(run, run.Rows, 2); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
