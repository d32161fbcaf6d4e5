package lab

import (
	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/scanlab"
)

// HeapTrial returns a trial of the engine's variants on a relation, for another
// experiment to measure in its own rounds. It has no profiles.
func HeapTrial(plan experiment.Plan, heap Heap, variants ...string) (experiment.Trial, error) {
	runs, err := prepare(numaStudy.ID, Options{Plan: plan, Input: Input{Heap: heap, Variants: variants}})
	if err != nil {
		return experiment.Trial{}, err
	}
	return runs[0].trial(0, false), nil
}

// DefaultRows returns the rows that the lab gives one of the studies' tables, for a last-level cache of that size.
func DefaultRows(table string, cacheBytes int64) int {
	return spec(table).Rows(int(Input{CacheBytes: cacheBytes}.dataBytes() / scanlab.PageSize))
}
