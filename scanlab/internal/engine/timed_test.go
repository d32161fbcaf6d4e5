package engine_test

import (
	"math"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

func timedScan(t *testing.T, variant string, threshold uint64) (made int64, stacks []workload.LoadStack, pages int) {
	columns := []sql.Column{{Type: types[2]}}
	page := heap.NewPage(false)
	for page.Add(heap.Form(states[0].Header, columns, []sql.Value{{Int: 7}}), 0) {
	}
	table := engine.NewTable(slices.Repeat(page, 20))
	query := sql.Query{Columns: columns, Aggregates: []sql.Aggregate{{Sum: true}}}
	scan := newScan(t, query, engine.Options{Variant: variant, Threshold: threshold})
	for range 100 {
		scan.Run(table, 0, table.Blocks())
	}
	made, stacks = scan.Loads()
	return made, stacks, 100 * table.Blocks()
}

func TestEveryVariantSamplesItsLoads(t *testing.T) {
	for _, variant := range engine.Variants() {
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
		if want := int64(pages * heap.PageSize / engine.CacheLine); variant == engine.Stream && made != want {
			t.Errorf("stream made %d loads, want %d", made, want)
		}
	}
}

func TestUntimedScanHasNoLoads(t *testing.T) {
	if made, stacks, _ := timedScan(t, "baseline", 0); made != 0 || stacks != nil {
		t.Errorf("got %d loads and %d stacks", made, len(stacks))
	}
}
