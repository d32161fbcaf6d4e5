package scanlab

import (
	"errors"
	"fmt"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/internal/compact"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/extsort"
	"github.com/cacheprof/cacheprof/scanlab/internal/readahead"
	"github.com/cacheprof/cacheprof/scanlab/internal/reset"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// Each engine checks its own work as it finishes. TestBackends runs this on every architecture.
func TestEveryWorkloadPassesItsChecks(t *testing.T) {
	// The path is relative, because a walk from / would end up among the emulator's libraries.
	t.Chdir(t.TempDir())
	const scratch = "."
	resets := []string{"always", "flag", "no-blocks", "methods", "keeper"}
	readers := []string{"block", "stream", "stream+fast", "stream+prefetch", "stream+fast+prefetch"}
	accounts, wide := workload.Table{Name: "accounts", Rows: 9000}, workload.Table{Name: "wide", Rows: 100}
	counting := engine.ScanArm{Table: accounts, Queries: []string{"select count(*) from t"}, Variant: "prefetch", Skip: true, Between: 100}
	for _, c := range []struct {
		recipe       workload.Recipe
		arms, tuples int
	}{
		{engine.Scans{Arms: []engine.ScanArm{counting}}, 1, 9000},
		{compact.Recipe{Accounts: accounts, Arms: []compact.Arm{{}, {Prefetch: true}, {Upward: true}}}, 3, 9000},
		{compact.Recipe{Accounts: accounts, Defragment: true, Arms: []compact.Arm{{}, {Prefetch: true}}}, 2, 8100},
		{engine.Walks{Bytes: 2 << 20, Arms: []engine.Walk{{Stride: 1024, Lines: 1}, {Order: engine.Backward, Stride: 1024, Lines: 2, Distance: 4}}}, 2, 8192},
		{readahead.Recipe{Wide: wide, Cache: experiment.Warm, Scratch: scratch, Arms: readers}, 5, 100},
		{readahead.Recipe{Wide: wide, Cache: experiment.Hot, Scratch: scratch, Arms: readers}, 5, 1000},
		{reset.Recipe{Accounts: 9000, Query: reset.Join, Arms: resets}, 5, 9000},
		{reset.Recipe{Accounts: 9000, Query: reset.Select, Arms: resets}, 5, 9000},
		{extsort.Recipe{Rows: 9000, RunRows: 2000, Scratch: scratch, Arms: []extsort.Arm{{}, {Prefetch: true}}}, 2, 9000},
	} {
		t.Run(fmt.Sprintf("%T", c.recipe), func(t *testing.T) {
			plan := must(c.recipe.Plan())(t)
			w := must(plan.Build(testbed.Memory(t, plan.Bytes)))(t)
			for arm := range c.arms {
				job := must(w.Start(arm))(t)
				var err error
				if w.Restore != nil {
					err = w.Restore()
				}
				for slice := range w.Slices {
					err = errors.Join(err, job.Run(slice))
				}
				got := must(job.Finish())(t)
				// The tenth that compaction deletes is a random one.
				if off := int(got.Tuples) - c.tuples; err != nil || max(off, -off) > c.tuples/100 || plan.Answer != nil && got.Answer != plan.Answer(arm) {
					t.Errorf("arm %d: got %+v, %v", arm, got, err)
				}
			}
		})
	}
}
