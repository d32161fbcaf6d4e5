// Package chart draws points with intervals as inline SVG, for the report's style sheet to colour.
package chart

import (
	_ "embed"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/internal/render"
)

// A Plot is panels that share a legend.
type Plot struct {
	Panels  []Panel
	Omitted int    // further panels that there was no room for
	Axis    string // what the categories are
	Change  bool   // the values are changes in percent
}

// A Panel is one pair of axes. Categories and series keep the order of the points.
type Panel struct {
	Title  string
	Points []Point
}

// A Point is a value with its interval, which may have no width.
type Point struct {
	Category, Series string
	Value, Low, High float64
	Published        *float64
	Projected        bool
	Tip              string
}

// colours is the number of series that the style sheet can tell apart.
const colours = 8

// A figure is a plot after layout.
type figure struct {
	Plot
	Class                           string
	Drawings                        []drawing
	Series                          order
	Published, Projected, Stretched bool
}

type drawing struct {
	Title         string
	Width, Height float64
	Rules         []segment
	Labels        []label
	Marks         []mark
}

type (
	xy      struct{ X, Y float64 }
	segment struct {
		From, To xy
		Class    string
	}
	label struct {
		At           xy
		Anchor, Text string
	}
	// A mark is a point in place.
	mark struct {
		Point
		Colour       int
		At, From, To xy
		Previous     *xy // where its line comes from
		PublishedAt  *xy
	}
)

// An order numbers names as they first appear.
type order struct {
	Names []string
	index map[string]int
}

func (o *order) add(name string) {
	if o.index == nil {
		o.index = map[string]int{}
	}
	if _, ok := o.index[name]; !ok {
		o.index[name], o.Names = len(o.Names), append(o.Names, name)
	}
}

func newFigure(plot Plot, class string) *figure {
	f := &figure{Plot: plot, Class: class}
	for _, panel := range plot.Panels {
		for _, p := range panel.Points {
			f.Series.add(p.Series)
			f.Published = f.Published || p.Published != nil
			f.Projected = f.Projected || p.Projected
		}
	}
	return f
}

func (p Panel) categories() order {
	var o order
	for _, point := range p.Points {
		o.add(point.Category)
	}
	return o
}

// mark places p, given where a value lies on p's line or column.
func (f *figure) mark(p Point, place func(value float64) xy) mark {
	m := mark{Point: p, Colour: f.Series.index[p.Series] % colours, At: place(p.Value), From: place(p.Low), To: place(p.High)}
	if p.Published != nil {
		m.PublishedAt = new(place(*p.Published))
	}
	return m
}

// Intervals has a band for each category and, within it, a line for each series.
func Intervals(plot Plot) template.HTML {
	const width, left, right, top, step, padding = 960, 170, 930, 26, 15, 12
	f := newFigure(plot, "intervals")
	band := float64(step*len(f.Series.Names) + padding)
	for _, panel := range plot.Panels {
		categories, axis := panel.categories(), newAxis(panel.Points, plot.Change, 12)
		f.Stretched = f.Stretched || axis.stretched
		x := func(value float64) float64 { return left + (right-left)*axis.position(value) }
		bottom := top + band*float64(len(categories.Names))

		d := drawing{Title: panel.Title, Width: width, Height: bottom + 1}
		for _, tick := range axis.ticks {
			d.Rules = append(d.Rules, segment{xy{x(tick), top - 4}, xy{x(tick), bottom}, ruleClass(tick)})
			d.Labels = append(d.Labels, label{xy{x(tick), top - 14}, "middle", axis.label(tick)})
		}
		for i, name := range categories.Names {
			y := top + band*float64(i)
			d.Rules = append(d.Rules, segment{xy{0, y + band}, xy{width, y + band}, "rule"})
			d.Labels = append(d.Labels, label{xy{0, y + band/2}, "start", name})
		}
		for _, p := range panel.Points {
			y := top + band*float64(categories.index[p.Category]) + padding/2 + step*(float64(f.Series.index[p.Series])+0.5)
			d.Marks = append(d.Marks, f.mark(p, func(value float64) xy { return xy{x(value), y} }))
		}
		f.Drawings = append(f.Drawings, d)
	}
	return f.render()
}

// Lines has a line for each series over evenly spaced categories.
func Lines(plot Plot) template.HTML {
	const width, height, left, right, top, bottom, letter = 470, 270, 52, 462, 10, 226, 7.5
	f := newFigure(plot, "lines")
	for _, panel := range plot.Panels {
		categories, axis := panel.categories(), newAxis(panel.Points, plot.Change, 7)
		f.Stretched = f.Stretched || axis.stretched
		step := (right - left) / float64(len(categories.Names))
		x := func(category int) float64 { return left + step*(float64(category)+0.5) }
		y := func(value float64) float64 { return bottom - (bottom-top)*axis.position(value) }

		d := drawing{Title: panel.Title, Width: width, Height: height}
		d.Labels = append(d.Labels, label{xy{(left + right) / 2, height - 10}, "middle", plot.Axis})
		for _, tick := range axis.ticks {
			d.Rules = append(d.Rules, segment{xy{left, y(tick)}, xy{right, y(tick)}, ruleClass(tick)})
			d.Labels = append(d.Labels, label{xy{left - 6, y(tick)}, "end", axis.label(tick)})
		}
		free := 0.0 // labels that would overlap are left out
		for i, name := range categories.Names {
			name = text.Snip(name, 16, "…")
			if half := letter * float64(text.StringWidth(name)+1) / 2; x(i)-half >= free {
				d.Labels, free = append(d.Labels, label{xy{x(i), bottom + 14}, "middle", name}), x(i)+half
			}
		}
		last := map[string]*xy{}
		for _, p := range slices.SortedStableFunc(slices.Values(panel.Points), func(a, b Point) int {
			return categories.index[a.Category] - categories.index[b.Category]
		}) {
			m := f.mark(p, func(value float64) xy { return xy{x(categories.index[p.Category]), y(value)} })
			m.Previous, last[p.Series] = last[p.Series], &m.At
			d.Marks = append(d.Marks, m)
		}
		f.Drawings = append(f.Drawings, d)
	}
	return f.render()
}

func ruleClass(tick float64) string {
	if tick == 0 {
		return "zero"
	}
	return "rule"
}

//go:embed chart.html
var source string

var markup = template.Must(template.New("chart").Funcs(template.FuncMap{
	"text":   render.Escape,
	"px":     func(x float64) float64 { return math.Round(10*x) / 10 },
	"colour": func(series int) int { return series % colours },
}).Parse(source))

func (f *figure) render() template.HTML {
	var out strings.Builder
	if err := markup.Execute(&out, f); err != nil {
		panic(err) // a mistake in the template; no data can cause it
	}
	return template.HTML(out.String())
}
