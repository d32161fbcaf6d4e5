package profiles

import "github.com/cacheprof/cacheprof/results/internal/calltree"

// rankPaths returns the call paths that account for the change in an event.
func rankPaths(table *calltree.Table, event, base *calltree.Column) []*place {
	weight := &calltree.Column{Values: map[int]float64{}}
	pool(weight, event, nil)
	pool(weight, base, nil)
	places := paths(table, weight)
	deltas := map[*place]float64{}
	for _, p := range places {
		deltas[p] = event.Sum(p.stacks) - base.Sum(p.stacks)
	}
	return distinctChanges(places, deltas)
}
