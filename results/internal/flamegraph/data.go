package flamegraph

import (
	"slices"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

type object map[string]any

// pageData is the graph as the page's script reads it. page/tree.js declares its types.
func (g *Graph) pageData() object {
	var columns []*calltree.Column
	index := func(column *calltree.Column) int { // -1 for nil
		if column != nil && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
		return slices.Index(columns, column)
	}
	events := each(g.events, func(e event) object {
		return object{"name": render.Escape(e.values.Name), "column": index(e.values), "magnitude": index(e.magnitude), "base": index(e.base)}
	})
	widths := each(g.widths, func(w width) object {
		return object{"name": render.Escape(w.name), "event": render.Escape(w.event), "column": index(w.values)}
	})
	scales := each(g.scales, func(s scale) object {
		return object{
			"name": render.Escape(s.name), "meaning": render.Escape(s.meaning), "event": render.Escape(s.event),
			"kind": s.ratio.Kind, "over": index(s.ratio.Over), "under": index(s.ratio.Under),
			"bounds": append([]float64{}, s.bounds...), "swatches": append([]swatch{}, s.swatches...), "rest": s.rest,
		}
	})

	order := g.table.Root(false).Stacks
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(g.table.Stacks[a], g.table.Stacks[b]) })
	return object{
		"events": events, "widths": widths, "scales": scales,
		"width": slices.Index(g.widths, g.width), "scale": render.Escape(g.scale.name), "inverted": g.inverted,
		"minSamples": calltree.MinSamples, "noiseSigmas": calltree.NoiseSigmas,
		"names":    each(g.table.Frames, func(f calltree.Frame) string { return render.Escape(f.Name) }),
		"labels":   each(g.table.Frames, label),
		"binaries": each(g.table.Frames, binaryName),
		"stacks":   g.packStacks(order),
		"columns": each(columns, func(c *calltree.Column) object {
			return object{
				"period": c.Period, "steps": figure.Steps(c.Unit),
				"values": each(order, func(stack int) float64 { return c.Values[stack] }),
			}
		}),
	}
}

// packStacks lists each stack as the number of frames that it shares with the last, the number of others, and those others.
func (g *Graph) packStacks(order []int) []int32 {
	packed := []int32{}
	var last []int32
	for _, index := range order {
		stack, shared := g.table.Stacks[index], 0
		for shared < min(len(stack), len(last)) && stack[shared] == last[shared] {
			shared++
		}
		packed = append(packed, int32(shared), int32(len(stack)-shared))
		packed = append(packed, stack[shared:]...)
		last = stack
	}
	return packed
}

func each[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}
