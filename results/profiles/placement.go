package profiles

import (
	"maps"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// maxNodes is the most NUMA nodes that Linux can have.
const maxNodes = 1024

// spreadColumns returns the column of the bytes over which each object's addresses spread, if p has any.
// The frames of the table are the objects.
func spreadColumns(p *profile.Profile, table *calltree.Table) []column {
	spreads := FactsOf(p)[MemoryWait].Spread
	if len(spreads) == 0 {
		return nil
	}
	spread := column{Name: "spread", Unit: "bytes", Source: "inferred"}
	spread.Meaning = "the bytes over which the object's addresses spread, in the whole recording"
	spread.cell = func(stacks []int) cell {
		if len(stacks) == 1 {
			if size := float64(spreads[table.Frames[table.Stacks[stacks[0]][0]].Name]); size > 0 {
				return cell{Value: &size, text: figure.Amount(size, "bytes")}
			}
		}
		return cell{text: "-"}
	}
	return []column{spread}
}

// nodeColumns returns a column for each NUMA node that holds some data, with its share of each row.
// A row is weighed by the first event that has a node there: the sorting one, or else the earliest.
func nodeColumns(p *profile.Profile, table *calltree.Table, counts *calltree.Counts, sort *calltree.Column) []column {
	var located []*profile.Sample
	byNode := map[int][]*profile.Sample{}
	for _, sample := range p.Sample {
		if node, err := strconv.Atoi(labelValue(sample, "mem_node")); err == nil && node >= 0 && node < maxNodes {
			byNode[node] = append(byNode[node], sample)
			located = append(located, sample)
		}
	}
	eventsOn := func(samples []*profile.Sample) []*calltree.Column {
		events := table.Add(withSamples(p, samples)).Events
		return slices.Insert(events, 0, events[slices.Index(counts.Events, sort)])
	}
	wholes := eventsOn(located)

	var columns []column
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		parts := eventsOn(byNode[node])
		share := func(stacks []int) cell {
			i := slices.IndexFunc(wholes, func(whole *calltree.Column) bool { return whole.Sum(stacks) > 0 })
			if i < 0 {
				return cell{text: "-"}
			}
			return ratioCell(calltree.Ratio{Kind: calltree.Proportion, Over: parts[i], Under: wholes[i]}, stacks)
		}
		columns = append(columns, column{Name: "node-" + strconv.Itoa(node), Unit: results.Share, cell: share})
	}
	if len(columns) > 0 {
		columns[0].Meaning = "the node's share of the row's " + sort.Name + ", or of the first event that the row has"
	}
	return columns
}
