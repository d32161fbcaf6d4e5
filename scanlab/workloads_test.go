package scanlab

import (
	"errors"
	"fmt"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/workload"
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
	counting := workload.Scan{Table: accounts, Queries: []string{"select count(*) from t"}, Variant: "prefetch", Skip: true, Between: 100}
	for _, c := range []struct {
		recipe       workload.Recipe
		arms, tuples int
	}{
		{workload.Scans{Arms: []workload.Scan{counting}}, 1, 9000},
		{workload.Compactions{Accounts: accounts, Arms: []workload.Compaction{{}, {Prefetch: true}, {Upward: true}}}, 3, 9000},
		{workload.Compactions{Accounts: accounts, Defragment: true, Arms: []workload.Compaction{{}, {Prefetch: true}}}, 2, 8100},
		{workload.Walks{Bytes: 2 << 20, Arms: []workload.Walk{{Stride: 1024, Lines: 1}, {Order: workload.Backward, Stride: 1024, Lines: 2, Distance: 4}}}, 2, 8192},
		{workload.Reads{Wide: wide, Cache: workload.Warm, Scratch: scratch, Arms: readers}, 5, 100},
		{workload.Reads{Wide: wide, Cache: workload.Hot, Scratch: scratch, Arms: readers}, 5, 1000},
		{workload.Resets{Accounts: 9000, Query: workload.Join, Arms: resets}, 5, 9000},
		{workload.Resets{Accounts: 9000, Query: workload.Select, Arms: resets}, 5, 9000},
		{workload.Sorts{Rows: 9000, RunRows: 2000, Scratch: scratch, Arms: []bool{false, true}}, 2, 9000},
	} {
		t.Run(fmt.Sprintf("%T", c.recipe), func(t *testing.T) {
			plan := must(workload.New(c.recipe))(t)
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
