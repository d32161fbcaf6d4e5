package profiles

import (
	"cmp"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// minShare is the share of an event that a function, path or label needs in order to be compared.
const minShare = 0.01

// place is a function without its callees, or a call path with them.
type place struct {
	path   []string
	stacks []int
	weight float64
	within []*place // the nearest longer paths that are places too
}

// functions returns the functions that hold enough of weight.
// Here and in paths, one without a symbol is left out: its address tells a reader nothing, and differs between builds.
func functions(table *calltree.Table, weight *calltree.Column) []*place {
	var places []*place
	least := minShare * weight.Total()
	for frame, own := range table.Functions(false) {
		if sum := weight.Sum(own); sum > 0 && sum >= least && !table.Frames[frame].Unnamed() {
			places = append(places, &place{path: []string{table.Frames[frame].Name}, stacks: own, weight: sum})
		}
	}
	return places
}

// paths returns the call paths that hold enough of weight, each after those within it.
// Of a chain of callers that do little but call the next, only the last counts. The empty path is one of them.
func paths(table *calltree.Table, weight *calltree.Column) []*place {
	table = table.WithoutRecursion() // Otherwise one change would be split over every depth.
	var places []*place
	least := minShare * weight.Total()
	// visit returns the outermost places at or below a node, whose weight is sum.
	var visit func(calltree.Node, float64) []*place
	visit = func(node calltree.Node, sum float64) []*place {
		var within []*place
		for _, child := range table.Children(node) {
			if part := weight.Sum(child.Stacks); part > 0 && part >= least {
				within = append(within, visit(child, part)...)
			}
		}
		onlyCalls := slices.ContainsFunc(within, func(p *place) bool { return p.weight >= calltree.PassThrough*sum })
		if onlyCalls || sum == 0 || node.Depth > 0 && table.Frames[node.Frame].Unnamed() {
			return within
		}
		places = append(places, &place{table.Path(node), node.Stacks, sum, within})
		return places[len(places)-1:]
	}
	visit(table.Root(false), weight.Total())
	return places
}

// distinctChanges returns the places in deltas, largest change first, without the empty
// path and the callers whose change is mostly that of longer paths among them.
func distinctChanges(places []*place, deltas map[*place]float64) []*place {
	var kept []*place
	explained := map[*place]float64{}
	for _, p := range places {
		for _, inner := range p.within {
			explained[p] += explained[inner]
		}
		// A caller that changed by less than its callees tells nothing new either.
		if delta := deltas[p]; delta != 0 && explained[p]/delta < 0.5 && len(p.path) > 0 {
			kept = append(kept, p)
			explained[p] = delta
		}
	}
	slices.SortStableFunc(kept, func(a, b *place) int { return cmp.Compare(math.Abs(deltas[b]), math.Abs(deltas[a])) })
	return kept
}

// pool adds the magnitudes of a column to weight. If there is a renumbering, it gives each stack's index in weight.
func pool(weight, column *calltree.Column, renumbering []int) {
	for stack, value := range column.Values {
		if renumbering != nil {
			stack = renumbering[stack]
		}
		weight.Values[stack] += math.Abs(value)
	}
}
