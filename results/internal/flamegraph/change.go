package flamegraph

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// Code that only one side ran is neither better nor worse, so its colours are off the scale.
var (
	newCode  = swatch{Fill: "#c9a7e0", Ink: darkInk, Label: "new"}
	goneCode = swatch{Fill: "#8fd0b4", Ink: darkInk, Label: "gone"}
)

func (g *Graph) changeScale(values, base *calltree.Column) scale {
	s := newScale(calltree.ChangeOf(values, base), diverging, []float64{-0.5, -0.2, -0.05, 0.05, 0.2, 0.5})
	s.event, s.keys, s.rest = values.Name, []swatch{newCode, goneCode}, "within sampling noise"
	if g.changes != nil {
		s.rest = "no clear change over the rounds"
		s.supported = g.supported(s.ratio)
	}
	return s
}

// A nodeKey identifies a node of the upright or the inverted tree.
type nodeKey struct {
	inverted bool
	depth    int
	stack    int // its first
}

// supported returns the nodes whose change the rounds show. The sum of the rounds cannot tell that:
// it has many samples, but hides how much one round differs from the next.
func (g *Graph) supported(change calltree.Ratio) map[nodeKey]calltree.Node {
	nodes := map[nodeKey]calltree.Node{}
	ofEvent := func(lists ...[]results.CodeChange) []results.CodeChange {
		return slices.DeleteFunc(slices.Concat(lists...), func(c results.CodeChange) bool {
			return c.Event != change.Over.Name
		})
	}
	g.support(nodes, change, false, newTrie(ofEvent(g.changes.Paths, g.changes.Callers)))
	g.support(nodes, change, true, newTrie(ofEvent(g.changes.Functions)))
	if root, ok := nodes[nodeKey{}]; ok {
		nodes[nodeKey{inverted: true}] = root
	}
	return nodes
}

// support adds the nodes of one tree that are listed, and the callers that a listed path stands for.
func (g *Graph) support(nodes map[nodeKey]calltree.Node, change calltree.Ratio, inverted bool, listed *trie) {
	// visit returns the heaviest listed node at or below a node, as its weight and its change.
	var visit func(calltree.Node, *trie) (weight, delta float64)
	visit = func(node calltree.Node, at *trie) (weight, delta float64) {
		for _, child := range g.table.Children(node) {
			next := at.callees[g.table.Frames[child.Frame].Name]
			if !inverted && node.Depth > 0 && child.Frame == node.Frame {
				next = at // A function that calls itself stands once in a listed path.
			}
			if next == nil {
				continue
			}
			if childWeight, childDelta := visit(child, next); childWeight > weight {
				weight, delta = childWeight, childDelta
			}
		}
		over, under := change.Over.Sum(node.Stacks), change.Under.Sum(node.Stacks)
		if at.delta != 0 {
			weight, delta = over+under, at.delta
		}
		standsFor := weight >= calltree.PassThrough*(over+under) && (!inverted || node.Depth > 0)
		if standsFor && delta*(over-under) > 0 {
			nodes[nodeKey{inverted, node.Depth, node.Stacks[0]}] = node
		}
		return weight, delta
	}
	visit(g.table.Root(inverted), listed)
}

// A trie holds changes by path.
type trie struct {
	delta   float64 // 0 if this path is not listed
	callees map[string]*trie
}

func newTrie(changes []results.CodeChange) *trie {
	root := &trie{callees: map[string]*trie{}}
	for _, change := range changes {
		at := root
		for _, name := range change.Path {
			if at.callees[name] == nil {
				at.callees[name] = &trie{callees: map[string]*trie{}}
			}
			at = at.callees[name]
		}
		at.delta = change.Delta
	}
	return root
}

// paintChange returns the colour of a node whose change is beyond doubt, if it is not a step of the scale.
func paintChange(frame calltree.Frame, change float64) (_ swatch, ok bool) {
	switch {
	case frame.New || math.IsInf(change, 0):
		return newCode, true
	case frame.Gone || change == -1:
		return goneCode, true
	}
	return swatch{}, false
}

// goneNote accounts for the part of an event that was in functions that only the base has.
// A graph of the arm has no room for them. The note is empty if they come to little.
func (g *Graph) goneNote(base *calltree.Column) string {
	const least = 0.01
	total, byName := 0.0, map[string]float64{}
	for stack, value := range base.Magnitude().Values {
		frames := g.table.Stacks[stack]
		// The outermost of the gone functions that the stack ends with.
		at := len(frames)
		for at > 0 && g.table.Frames[frames[at-1]].Gone {
			at--
		}
		if at < len(frames) {
			total += value
			byName[g.table.Frames[frames[at]].Name] += value
		}
	}
	if total == 0 || total < least*base.Whole {
		return ""
	}
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(cmp.Compare(byName[b], byName[a]), cmp.Compare(a, b))
	})
	return fmt.Sprintf("Gone: %s of the base's %s (%s) was in %s.",
		figure.Amount(total, base.Unit), base.Name, figure.Percent(total/base.Whole), calltree.Some(names))
}
