package flamegraph

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

type object map[string]any

// writeData writes the graph as the page's script reads it: a JSON array of the profile and its stacks.
// page/tree.js declares their types.
func (g *Graph) writeData(w io.Writer) error {
	// In sorted order, a stack shares most of its frames with the one before.
	order := g.table.Root(false).Stacks
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(g.table.Stacks[a], g.table.Stacks[b]) })
	profile, err := json.Marshal(g.profileData(order))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(w) // It keeps the first error for Flush.
	fmt.Fprintf(buffered, "[%s,[", profile)
	g.writeStacks(buffered, order)
	fmt.Fprint(buffered, "]]")
	return buffered.Flush()
}

// profileData is all but the stacks. Each column lists its values in the given order of stacks.
func (g *Graph) profileData(order []int) object {
	var columns []*calltree.Column
	index := func(column *calltree.Column) int { // -1 for nil
		if column != nil && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
		return slices.Index(columns, column)
	}
	events := each(g.events, func(e event) object {
		return object{
			"name":   render.Escape(e.values.Name),
			"column": index(e.values), "whole": e.values.Whole, "base": index(e.base),
			"objects": objectData(e.objects, order),
		}
	})
	widths := each(g.widths, func(w width) object {
		return object{
			"name": render.Escape(w.name), "event": render.Escape(w.event), "note": render.Escape(w.note),
			"column": index(w.values),
		}
	})
	scales := each(g.scales, func(s scale) object {
		return object{
			"name": render.Escape(s.name), "meaning": render.Escape(s.meaning), "event": render.Escape(s.event),
			"kind": s.ratio.Kind, "over": index(s.ratio.Over), "under": index(s.ratio.Under),
			"unmeasured": index(s.ratio.Unmeasured),
			"bounds":     append([]float64{}, s.bounds...), "swatches": append([]swatch{}, s.swatches...), "rest": s.rest,
			"keys": append([]swatch{}, s.keys...), "loss": loss(s), "supported": nodeData(s.supported, order),
		}
	})
	return object{
		"events": events, "widths": widths, "scales": scales,
		"width": slices.Index(g.widths, g.width), "scale": render.Escape(g.scale.name), "inverted": g.inverted,
		"minSamples": calltree.MinSamples, "noiseSigmas": calltree.NoiseSigmas, "maxUnmeasured": calltree.MaxUnmeasured,
		"shownObjects": shownObjects, "labelled": g.table.Labelled, "notes": each(g.notes, render.Escape),
		"statuses":    each(g.table.Frames, status),
		"formerNames": each(g.table.Frames, func(f calltree.Frame) string { return render.Escape(f.Was) }),
		"names":       each(g.table.Frames, func(f calltree.Frame) string { return render.Escape(f.Name) }),
		"labels":      each(g.table.Frames, label),
		"binaries":    each(g.table.Frames, binaryName),
		"columns": each(columns, func(c *calltree.Column) object {
			return object{
				"period": c.Period, "steps": figure.Steps(c.Unit),
				"values": each(order, func(stack int) float64 { return c.Values[stack] }),
			}
		}),
	}
}

func loss(s scale) calltree.Loss {
	if s.ratio.Kind != calltree.Change {
		return calltree.Loss{}
	}
	return calltree.LossOf(s.ratio.Over, s.ratio.Under)
}

// status says how a function stands to the base.
func status(frame calltree.Frame) string {
	switch {
	case frame.New:
		return "new"
	case frame.Gone:
		return "gone"
	case frame.Unmatched:
		return "unmatched"
	}
	return ""
}

// objectData lists the names and values of the objects on each stack that has any, by its place in the order.
func objectData(objects map[int][]dataObject, order []int) map[int][][2]any {
	data := map[int][][2]any{}
	for place, stack := range order {
		for _, o := range objects[stack] {
			data[place] = append(data[place], [2]any{render.Escape(o.name), o.value})
		}
	}
	return data
}

// nodeData names each node as the script does: "inverted:depth:stack", where the stack is the node's first in
// the order. The result is nil if nodes is.
func nodeData(nodes map[nodeKey]calltree.Node, order []int) []string {
	if nodes == nil {
		return nil
	}
	places := make([]int, len(order))
	for place, stack := range order {
		places[stack] = place
	}
	names := []string{}
	for key, node := range nodes {
		first := slices.Min(each(node.Stacks, func(stack int) int { return places[stack] }))
		names = append(names, fmt.Sprintf("%t:%d:%d", key.inverted, key.depth, first))
	}
	slices.Sort(names)
	return names
}

// writeStacks lists each stack as the number of frames that it shares with the one before, the number
// of others, and those others. Package json would hold the list in memory, several times over.
func (g *Graph) writeStacks(w io.Writer, order []int) {
	var last []int32
	var text []byte
	for i, index := range order {
		stack, shared := g.table.Stacks[index], 0
		for shared < min(len(stack), len(last)) && stack[shared] == last[shared] {
			shared++
		}
		text = text[:0]
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "%d,%d", shared, len(stack)-shared)
		for _, frame := range stack[shared:] {
			text = strconv.AppendInt(append(text, ','), int64(frame), 10)
		}
		_, _ = w.Write(text) // The caller's buffer keeps the error.
		last = stack
	}
}

func each[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}
