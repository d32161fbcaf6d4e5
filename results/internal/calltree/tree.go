package calltree

import (
	"slices"
	"strings"
)

// PassThrough is the share of a path that a longer one must hold to stand for it in a comparison.
const PassThrough = 0.95

// Node is a call path, with the stacks that start with it. The tree is never
// built whole: most of a large profile's paths are too narrow to matter.
type Node struct {
	Frame    int32 // the last of the path; meaningless at the root
	Depth    int
	Stacks   []int
	inverted bool
}

// Root returns the empty path. In an inverted tree, paths lead from a function to its callers.
func (t *Table) Root(inverted bool) Node {
	all := make([]int, len(t.Stacks))
	for i := range all {
		all[i] = i
	}
	return Node{Stacks: all, inverted: inverted}
}

// FrameAt returns the frame of a stack that stands at some depth below the root, counted from 0.
func (t *Table) FrameAt(stack, depth int, inverted bool) int32 {
	frames, labels := t.Stacks[stack], 0
	if t.Labelled {
		labels = 1
	}
	if inverted && depth >= labels {
		return frames[len(frames)-1-(depth-labels)]
	}
	return frames[depth]
}

// Children returns the paths that are one frame longer, in order of name.
func (t *Table) Children(parent Node) []Node {
	groups := map[int32][]int{}
	for _, stack := range parent.Stacks {
		if parent.Depth < len(t.Stacks[stack]) {
			frame := t.FrameAt(stack, parent.Depth, parent.inverted)
			groups[frame] = append(groups[frame], stack)
		}
	}
	children := make([]Node, 0, len(groups))
	for frame, stacks := range groups {
		children = append(children, Node{frame, parent.Depth + 1, stacks, parent.inverted})
	}
	slices.SortFunc(children, func(a, b Node) int {
		return strings.Compare(t.Frames[a.Frame].Name, t.Frames[b.Frame].Name)
	})
	return children
}

// Path returns the names along a node of an upright tree.
func (t *Table) Path(n Node) []string {
	names := make([]string, n.Depth)
	for i := range names {
		names[i] = t.Frames[t.Stacks[n.Stacks[0]][i]].Name
	}
	return names
}

// Functions returns, for each frame, the stacks that end in it or, with callees,
// that pass through it. A recursive stack is listed once.
func (t *Table) Functions(callees bool) [][]int {
	lists := make([][]int, len(t.Frames))
	for index, stack := range t.Stacks {
		if !callees {
			stack = stack[len(stack)-1:]
		}
		for _, frame := range stack {
			if list := lists[frame]; len(list) == 0 || list[len(list)-1] != index {
				lists[frame] = append(list, index)
			}
		}
	}
	return lists
}

// WithoutRecursion returns a view to walk, in which a function that calls itself stands once.
// Stacks keep their indexes, so some may now be equal.
func (t *Table) WithoutRecursion() *Table {
	view := &Table{Frames: t.Frames, Labelled: t.Labelled, Stacks: make([][]int32, len(t.Stacks))}
	for i, stack := range t.Stacks {
		view.Stacks[i] = slices.Compact(slices.Clone(stack))
	}
	return view
}
