package flamegraph

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// WriteFolded writes the width's event as folded stacks, such as "main;scan 42", in order of name.
// Against a base a line has two values, the base's first, as FlameGraph's difffolded.pl writes them.
func (g *Graph) WriteFolded(w io.Writer) error {
	e := g.events[slices.IndexFunc(g.events, func(e event) bool { return e.values.Name == g.width.event })]
	names := each(g.table.Frames, func(frame calltree.Frame) string {
		return strings.ReplaceAll(render.Escape(frame.Name), ";", ":") // The format cannot quote its separator.
	})
	order := g.table.Root(false).Stacks
	slices.SortFunc(order, func(a, b int) int {
		return slices.CompareFunc(g.table.Stacks[a], g.table.Stacks[b], func(a, b int32) int {
			return strings.Compare(names[a], names[b])
		})
	})

	buffered := bufio.NewWriter(w) // It keeps the first error for Flush.
	for _, stack := range order {
		value, base := e.values.Values[stack], 0.0
		if e.base != nil {
			base = e.base.Values[stack]
		}
		if value == 0 && base == 0 {
			continue
		}
		for depth := range g.table.Stacks[stack] {
			if depth > 0 {
				_ = buffered.WriteByte(';')
			}
			_, _ = buffered.WriteString(names[g.table.FrameAt(stack, depth, g.inverted)])
		}
		if e.base != nil {
			fmt.Fprintf(buffered, " %.0f", base)
		}
		fmt.Fprintf(buffered, " %.0f\n", value)
	}
	return buffered.Flush()
}
