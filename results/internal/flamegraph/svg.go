package flamegraph

import (
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// The picture's measures, in pixels.
const (
	svgWidth   = 1200
	margin     = 16
	legendTop  = 62
	graphTop   = 102
	rowHeight  = 19
	narrowest  = 0.5
	letter     = 6.7 // the advance of an 11-pixel monospaced font
	stepWidth  = 44
	graphWidth = svgWidth - 2*margin
)

// WriteSVG writes a still picture, in which each frame has a tooltip. It has no script, so it can be posted anywhere.
func (g *Graph) WriteSVG(w io.Writer) error {
	p := picture{Graph: g, total: g.width.values.Total()}
	if p.total > 0 {
		p.frame(g.table.Root(g.inverted), margin, graphWidth)
	} else {
		p.text(margin, graphTop+13, "", "The profile has no samples of "+g.width.name+".")
	}

	subtitle := fmt.Sprintf("Width: %s, %s in all. Colour: %s (%s).",
		g.width.name, figure.Amount(p.total, g.width.values.Unit), g.scale.name, g.scale.meaning)
	if g.inverted {
		subtitle += " Inverted: callers are below."
	}
	p.text(margin, 28, ` font-family="sans-serif" font-size="17" font-weight="600"`, g.title)
	p.text(margin, 48, ` font-family="sans-serif" font-size="13"`, subtitle)
	p.legend()

	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="monospace" font-size="11" fill="%[3]s">
<title>%[4]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[5]s</svg>
`, svgWidth, graphTop+(p.depth+1)*rowHeight+margin, darkInk, escape(g.title), &p.body)
	return err
}

// picture is an SVG in the making.
type picture struct {
	*Graph
	total float64
	depth int // of the lowest frame
	body  strings.Builder
}

// frame draws a node and all below it that is wide enough to see.
func (p *picture) frame(node calltree.Node, x, span float64) {
	function := calltree.Frame{Name: "all"}
	if node.Depth > 0 {
		function = p.table.Frames[node.Frame]
	}
	y, color := float64(graphTop+node.Depth*rowHeight), p.paint(node)
	p.depth = max(p.depth, node.Depth)
	fmt.Fprintf(&p.body, "<g><title>%s</title>", p.tooltip(function.Name, node.Stacks))
	p.rect(x, y, max(span-0.5, narrowest), rowHeight-1, color.Fill)
	if room := int((span - 6) / letter); room >= 3 {
		name := label(function)
		if letters := []rune(name); len(letters) > room {
			name = string(letters[:room-1]) + "…"
		}
		p.text(x+3, y+13, fmt.Sprintf(` fill="%s"`, color.Ink), name)
	}
	p.body.WriteString("</g>\n")

	// Callees too narrow to see make one faint bar after the rest, lest they pass for the caller's own work.
	slivers := 0.0
	for _, child := range p.table.Children(node) {
		span := graphWidth * p.width.values.Sum(child.Stacks) / p.total
		if span < narrowest {
			slivers += span
			continue
		}
		p.frame(child, x, span)
		x += span
	}
	if slivers >= 1 {
		p.depth = max(p.depth, node.Depth+1)
		p.rect(x, y+rowHeight, slivers, rowHeight-1, "#eef0f3")
	}
}

func (p *picture) tooltip(name string, own []int) string {
	lines := []string{name}
	for _, w := range p.widths {
		lines = append(lines, w.name+": "+figure.Amount(w.values.Sum(own), w.values.Unit))
		if w == p.width {
			lines[len(lines)-1] += " (" + figure.Percent(w.values.Sum(own)/p.total) + ")"
		}
	}
	for _, s := range p.scales {
		if s.bounds == nil || !s.suits(p.width) {
			continue
		}
		if value, sure := s.ratio.Of(own); sure {
			lines = append(lines, s.name+": "+s.ratio.Format(value))
		} else if !math.IsNaN(value) {
			lines = append(lines, s.name+": "+s.ratio.Format(value)+" ("+s.rest+")")
		}
	}
	return strings.Join(each(lines, escape), "\n")
}

func (p *picture) legend() {
	x, keys := float64(margin), p.scale.swatches
	if p.scale.bounds != nil {
		for _, step := range keys {
			p.rect(x, legendTop, stepWidth, 12, step.Fill)
			x += stepWidth
			p.text(x, legendTop+25, ` text-anchor="middle"`, step.Label)
		}
		x, keys = x+24, nil
	}
	for _, key := range slices.Concat(keys, []swatch{{Fill: grey.Fill, Label: p.scale.rest}}) {
		p.rect(x, legendTop, 12, 12, key.Fill)
		p.text(x+17, legendTop+10, "", key.Label)
		x += 36 + letter*float64(len(key.Label))
	}
}

func (p *picture) rect(x, y, width, height float64, fill string) {
	fmt.Fprintf(&p.body, `<rect x="%.1f" y="%.0f" width="%.1f" height="%.0f" fill="%s"/>`, x, y, width, height, fill)
}

func (p *picture) text(x, y float64, attributes, text string) {
	fmt.Fprintf(&p.body, `<text x="%.1f" y="%.0f"%s>%s</text>`, x, y, attributes, escape(text))
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(render.Escape(text))) // A strings.Builder takes everything.
	return escaped.String()
}
