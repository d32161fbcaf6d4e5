package flamegraph

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// The picture's measures, in pixels.
const (
	svgWidth    = 1200
	margin      = 16
	legendTop   = 62
	graphTop    = 102
	rowHeight   = 19
	narrowest   = 0.5 // the least that can be seen
	letterWidth = 6.7 // in an 11-pixel monospaced font
	stepWidth   = 44  // of a colour in the legend
	graphWidth  = svgWidth - 2*margin
	noteLetters = 170 // in a line
)

// The limits of a picture. A profile of a few kilobytes can have millions of frames that are wide enough to see.
const (
	maxRows     = 1000
	maxSVGBytes = 16 << 20
)

const svgDocument = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" ` +
	`font-family="monospace" font-size="11" fill="%[3]s">
<title>%[4]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[5]s</svg>
`

// WriteSVG writes a still picture, in which each frame has a tooltip. It has no script, so it can be posted anywhere.
func (g *Graph) WriteSVG(w io.Writer) error {
	// A picture that is too large is drawn again without its narrowest frames.
	p := g.draw(narrowest)
	for p.isTooLarge() && p.minWidth <= graphWidth {
		p = g.draw(2 * p.minWidth)
	}
	p.text(margin, 28, ` font-family="sans-serif" font-size="17" font-weight="600"`, g.title)
	p.text(margin, 48, ` font-family="sans-serif" font-size="13"`, p.subtitle())
	p.legend()

	height := graphTop + (p.depth+1)*rowHeight + margin
	for _, note := range slices.Concat([]string{g.width.note}, g.notes) {
		for line := range strings.Lines(text.WrapSoft(note, noteLetters)) {
			p.text(margin, float64(height+4), "", strings.TrimSpace(line))
			height += rowHeight
		}
	}
	_, err := fmt.Fprintf(w, svgDocument, svgWidth, height, darkInk, escape(g.title), &p.body)
	return err
}

// picture is the elements of an SVG.
type picture struct {
	*Graph
	total    float64 // of the event that gives the widths
	minWidth float64 // of a frame that is drawn
	depth    int     // of the lowest row
	body     strings.Builder
}

// draw draws the frames that are at least minWidth wide, and stops early if the picture is too large.
func (g *Graph) draw(minWidth float64) *picture {
	p := &picture{Graph: g, total: g.width.values.Total(), minWidth: minWidth}
	if p.total > 0 {
		p.frame(g.table.Root(g.inverted), margin, graphWidth)
	} else {
		p.text(margin, graphTop+13, "", "The profile has no samples of "+g.width.name+".")
	}
	return p
}

func (p *picture) isTooLarge() bool { return p.body.Len() > maxSVGBytes }

func (p *picture) subtitle() string {
	text := fmt.Sprintf("Width: %s, %s in all. Colour: %s (%s).",
		p.width.name, figure.Amount(p.total, p.width.values.Unit), p.scale.name, p.scale.meaning)
	if p.inverted {
		text += " Inverted: callers are below."
	}
	if p.minWidth > narrowest {
		text += fmt.Sprintf(" Frames under %s are left out.", figure.Percent(p.minWidth/graphWidth))
	}
	if p.depth > maxRows {
		text += fmt.Sprintf(" Stacks are cut at %d frames.", maxRows)
	}
	return text
}

// frame draws a node and its descendants.
func (p *picture) frame(node calltree.Node, x, span float64) {
	function := p.frameOf(node)
	y, color := float64(graphTop+node.Depth*rowHeight), p.paint(node)
	p.depth = max(p.depth, node.Depth)
	fmt.Fprintf(&p.body, "<g><title>%s</title>", p.tooltip(node))
	p.rect(x, y, max(span-0.5, narrowest), rowHeight-1, color.Fill)
	if room := int((span - 6) / letterWidth); room >= 3 {
		name := label(function)
		if letters := []rune(name); len(letters) > room {
			name = string(letters[:room-1]) + "…"
		}
		p.text(x+3, y+13, fmt.Sprintf(` fill="%s"`, color.Ink), name)
	}
	p.body.WriteString("</g>\n")

	// The callees that are left out make one faint bar, so that they don't look like the caller's own work.
	omitted := 0.0
	for _, child := range p.table.Children(node) {
		if p.isTooLarge() {
			return
		}
		span := graphWidth * p.width.values.Sum(child.Stacks) / p.total
		if span < p.minWidth || child.Depth > maxRows {
			omitted += span
			continue
		}
		p.frame(child, x, span)
		x += span
	}
	if omitted >= 1 {
		p.depth = max(p.depth, node.Depth+1)
		p.rect(x, y+rowHeight, omitted, rowHeight-1, "#eef0f3")
	}
}

func (p *picture) tooltip(node calltree.Node) string {
	frame := p.frameOf(node)
	lines := []string{frame.Name}
	if frame.Was != "" {
		lines = append(lines, "in place of "+frame.Was)
	}
	for _, e := range p.events {
		sum := e.values.Sum(node.Stacks)
		line := e.values.Name + ": " + figure.Amount(sum, e.values.Unit)
		if e.values.Name == p.width.event {
			line += " (" + figure.Percent(sum/e.values.Whole) + ")"
		}
		if e.base != nil {
			line += ", base " + figure.Amount(e.base.Sum(node.Stacks), e.base.Unit)
		}
		lines = append(lines, line)
	}
	for _, s := range p.scales {
		if s.bounds == nil || !s.suits(p.width) {
			continue
		}
		if value, sure := p.measure(s, node); sure {
			lines = append(lines, s.name+": "+s.ratio.Format(value))
		} else if !math.IsNaN(value) {
			lines = append(lines, s.name+": "+s.ratio.Format(value)+" ("+s.rest+")")
		}
	}
	return strings.Join(each(append(lines, p.dataLines(node)...), escape), "\n")
}

// dataLines names the objects that a node's events fell on most.
func (p *picture) dataLines(node calltree.Node) (lines []string) {
	e := p.dataEvent()
	sums := map[string]float64{}
	for _, stack := range node.Stacks {
		for _, object := range e.objects[stack] {
			sums[object.name] += object.value
		}
	}
	names := slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), shownObjects)] {
		lines = append(lines, fmt.Sprintf("%s at %s: %s", e.values.Name, name, figure.Amount(sums[name], e.values.Unit)))
	}
	return lines
}

func (p *picture) legend() {
	x, keys := float64(margin), p.scale.swatches
	if p.scale.bounds != nil {
		for _, step := range keys {
			p.rect(x, legendTop, stepWidth, 12, step.Fill)
			x += stepWidth
			p.text(x, legendTop+25, ` text-anchor="middle"`, step.Label)
		}
		x, keys = x+24, p.scale.keys
	}
	for _, key := range slices.Concat(keys, []swatch{{Fill: grey.Fill, Label: p.scale.rest}}) {
		p.rect(x, legendTop, 12, 12, key.Fill)
		p.text(x+17, legendTop+10, "", key.Label)
		x += 36 + letterWidth*float64(len(key.Label))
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
