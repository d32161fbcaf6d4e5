package flamegraph

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// swatch is the colour of a frame and of its name.
type swatch struct {
	Fill  string `json:"fill"`
	Ink   string `json:"ink"`
	Label string `json:"label"` // in the legend
}

const darkInk, lightInk = "#1c1a22", "#ffffff"

// The palettes suit colour-blind readers: heat darkens at every step, and
// diverging runs from blue to orange. Those of the binaries are from Paul Tol's light scheme.
var (
	heat = []swatch{
		{Fill: "#fcefbf", Ink: darkInk}, {Fill: "#fddb90", Ink: darkInk}, {Fill: "#fcbf6e", Ink: darkInk},
		{Fill: "#f89c55", Ink: darkInk}, {Fill: "#ee7547", Ink: darkInk}, {Fill: "#c9434f", Ink: lightInk},
		{Fill: "#962667", Ink: lightInk}, {Fill: "#5c1a6b", Ink: lightInk},
	}
	diverging = []swatch{
		{Fill: "#2166ac", Ink: lightInk}, {Fill: "#6aa9d6", Ink: darkInk}, {Fill: "#b9d9ee", Ink: darkInk},
		{Fill: "#f6f1e7", Ink: darkInk}, {Fill: "#fdd5a0", Ink: darkInk}, {Fill: "#f39a45", Ink: darkInk},
		{Fill: "#b34a06", Ink: lightInk},
	}
	binaryFills = []string{"#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff"}
)

// grey is for what has no place on a scale.
var grey = swatch{Fill: "#dfe1e6", Ink: darkInk}

// scale turns a frame into a colour. Its steps are fixed, so that a colour means the same in every graph.
type scale struct {
	name     string
	meaning  string
	event    string         // if set, the scale goes only with the widths of this event
	ratio    calltree.Ratio // zero in the scale of binaries
	bounds   []float64
	swatches []swatch // one more than the bounds, each labelled with its upper bound; or one for each binary
	keys     []swatch // the colours that are off the scale
	rest     string   // what grey means
	// supported, unless it is nil, has the only nodes whose ratio is beyond doubt.
	supported map[nodeKey]calltree.Node
}

func (s scale) suits(w width) bool { return s.event == "" || s.event == w.event }

func ratioScale(ratio calltree.Ratio) scale {
	palette, bounds := heat, []float64{0.4, 0.8, 1.25, 2, 3, 5, 10} // for a rate
	switch ratio.Name {
	case results.LLCMissRatio:
		bounds = []float64{0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75}
	case calltree.MemoryBound:
		bounds = []float64{0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8}
	case results.SlowLoadRatio:
		bounds = []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2}
	case results.RemoteShare:
		bounds = []float64{0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9}
	case results.IPC:
		palette, bounds = slices.Clone(heat), []float64{0.25, 0.5, 0.75, 1, 1.5, 2, 3}
		slices.Reverse(palette) // Code that waits has a low IPC.
	}
	s := newScale(ratio, palette, bounds)
	if ratio.Unmeasured != nil {
		s.rest += ", or in the kernel"
	}
	return s
}

// signScale is for a profile that is itself a difference.
func signScale(values, magnitude *calltree.Column) scale {
	meaning := "net " + values.Name + " / absolute"
	ratio := calltree.Ratio{Name: "sign", Meaning: meaning, Kind: calltree.Quotient, Over: values, Under: magnitude}
	s := newScale(ratio, diverging, []float64{-0.75, -0.4, -0.1, 0.1, 0.4, 0.75})
	s.event = values.Name
	return s
}

func newScale(ratio calltree.Ratio, palette []swatch, bounds []float64) scale {
	swatches := slices.Clone(palette)
	for i, bound := range bounds {
		switch ratio.Kind {
		case calltree.Proportion:
			swatches[i].Label = fmt.Sprintf("%.3g%%", 100*bound)
		case calltree.Change:
			swatches[i].Label = fmt.Sprintf("%+.3g%%", 100*bound)
		case calltree.Quotient:
			swatches[i].Label = fmt.Sprint(bound)
		}
	}
	return scale{
		name: ratio.Name, meaning: ratio.Meaning, ratio: ratio,
		bounds: bounds, swatches: swatches, rest: "too few samples",
	}
}

// binaryScale gives a colour to each of the binaries that cover most of the graph.
func (g *Graph) binaryScale() scale {
	covered := make([]float64, len(g.table.Frames))
	for stack, value := range g.width.values.Values {
		for _, frame := range g.table.Stacks[stack] {
			covered[frame] += value
		}
	}
	area := map[string]float64{}
	for i, frame := range g.table.Frames {
		area[binaryName(frame)] += covered[i]
	}
	binaries := slices.SortedFunc(maps.Keys(area), func(a, b string) int {
		return cmp.Or(cmp.Compare(area[b], area[a]), cmp.Compare(a, b))
	})

	s := scale{name: "binary", meaning: "the file that holds the code", rest: "other"}
	for i, binary := range binaries[:min(len(binaries), len(binaryFills))] {
		s.swatches = append(s.swatches, swatch{binaryFills[i], darkInk, binary})
	}
	return s
}

func binaryName(frame calltree.Frame) string {
	return cmp.Or(render.Escape(frame.Binary), "unknown binary")
}

func (g *Graph) frameOf(node calltree.Node) calltree.Frame {
	if node.Depth == 0 {
		return calltree.Frame{Name: "all"}
	}
	return g.table.Frames[node.Frame]
}

// measure returns a node's ratio, and whether it is beyond doubt.
func (g *Graph) measure(s scale, node calltree.Node) (value float64, sure bool) {
	value, sure = s.ratio.Of(node.Stacks)
	switch frame := g.frameOf(node); {
	case s.ratio.Kind != calltree.Change:
	case frame.Unmatched:
		return math.NaN(), false
	case s.supported != nil:
		_, sure = s.supported[nodeKey{g.inverted, node.Depth, node.Stacks[0]}]
	case frame.New && !loss(s).TooMuch: // A new caller is new, even if its callees cost what they did.
		sure = sure || s.ratio.Over.Sum(node.Stacks) >= calltree.MinSamples*s.ratio.Over.Period
	}
	return value, sure
}

// paint returns a node's colour in a still picture. page/figures.js does the same for the page.
func (g *Graph) paint(node calltree.Node) swatch {
	s := g.scale
	if s.bounds == nil {
		for _, swatch := range s.swatches {
			if node.Depth > 0 && swatch.Label == binaryName(g.table.Frames[node.Frame]) {
				return swatch
			}
		}
		return grey
	}
	value, sure := g.measure(s, node)
	if !sure {
		return grey
	}
	if s.ratio.Kind == calltree.Change {
		if color, ok := paintChange(g.frameOf(node), value); ok {
			return color
		}
	}
	step := 0
	for step < len(s.bounds) && value >= s.bounds[step] {
		step++
	}
	return s.swatches[step]
}
