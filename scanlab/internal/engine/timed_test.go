package engine

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/internal/workload"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

func timedScan(t *testing.T, variant string, threshold uint64) (made int64, stacks []workload.LoadStack, pages int) {
	columns := []sql.Column{{Type: types[2]}}
	page := heap.NewPage(false)
	for page.Add(heap.Form(states[0].Header, columns, []sql.Value{{Int: 7}}), 0) {
	}
	table := NewTable(slices.Repeat(page, 20))
	query := sql.Query{Columns: columns, Aggregates: []sql.Aggregate{{Sum: true}}}
	scan := newScan(t, query, Options{Variant: variant, Threshold: threshold})
	for range 100 {
		scan.Run(table, 0, table.Blocks())
	}
	made, stacks = scan.Loads()
	return made, stacks, 100 * table.Blocks()
}

func TestEveryVariantSamplesItsLoads(t *testing.T) {
	for variant := range variants {
		made, stacks, pages := timedScan(t, variant, math.MaxUint64)
		var timed int64
		for _, stack := range stacks {
			timed += stack.Timed
			if stack.Slow != 0 {
				t.Errorf("variant %s: %d loads took for ever", variant, stack.Slow)
			}
		}
		// The bounds are over seven standard deviations out.
		if gap := float64(made) / float64(timed); !(240 < gap && gap < 375) {
			t.Errorf("variant %s timed %d of %d loads, want about 1 in 300", variant, timed, made)
		}
		if want := int64(pages * heap.PageSize / cacheLine); variant == Stream && made != want {
			t.Errorf("stream made %d loads, want %d", made, want)
		}
	}
}

func TestUntimedScanHasNoLoads(t *testing.T) {
	if made, stacks, _ := timedScan(t, "baseline", 0); made != 0 || stacks != nil {
		t.Errorf("got %d loads and %d stacks", made, len(stacks))
	}
}

func TestSeparate(t *testing.T) {
	for _, c := range []struct {
		hits, misses []uint64
		threshold    uint64
		refusal      string
	}{
		{hits: []uint64{90, 100, 9000}, misses: []uint64{95, 400, 420}, threshold: 250},
		{hits: []uint64{0, 0, 1}, misses: []uint64{2, 3, 3}, refusal: "too coarse"},
		{hits: []uint64{50, 60, 70}, misses: []uint64{50, 62, 90}, refusal: "doesn't tell"},
	} {
		got, err := separate(c.hits, c.misses)
		if got != c.threshold || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}

// Whether a host's timer is good enough varies, but its backend's instructions must all run.
func TestCalibrateLeavesTheTableAlone(t *testing.T) {
	table := newModel(1, 8).table()
	before := slices.Clone(table.buffers)
	if threshold, err := Calibrate(table); (threshold == 0) != (err != nil) {
		t.Errorf("got %d, %v", threshold, err)
	}
	if !slices.Equal(table.buffers, before) {
		t.Error("the table changed")
	}
	if _, err := Calibrate(NewTable(nil)); err == nil {
		t.Error("calibrated on no memory")
	}
}
