package report

import (
	_ "embed"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/internal/render"
)

// A plot is panels that share a legend. It is drawn as inline SVG, which the page's style sheet colours.
// The fields of the types in this file are exported for charts.html.
type plot struct {
	Panels  []plotPanel
	Omitted int    // further panels that there was no room for
	Axis    string // what the categories are
	Change  bool   // the values are changes in percent
}

// A plotPanel is one pair of axes. Categories and series keep the order of the points.
type plotPanel struct {
	Title  string
	Points []plotPoint
}

// A plotPoint is a value with its interval, which may have no width.
type plotPoint struct {
	Category, Series string
	Value, Low, High float64
	Published        *float64
	Projected        bool
	Tip              string
}

// seriesColours is the number of series that the style sheet can tell apart.
const seriesColours = 8

// A plotLayout is a plot with a drawing of each panel.
type plotLayout struct {
	plot
	Class                           string
	Drawings                        []drawing
	Series                          nameOrder
	Published, Projected, Stretched bool
}

type drawing struct {
	Title         string
	Width, Height float64
	Rules         []segment
	Labels        []chartLabel
	Marks         []mark
}

type (
	xy      struct{ X, Y float64 }
	segment struct {
		From, To xy
		Class    string
	}
	chartLabel struct {
		At           xy
		Anchor, Text string
	}
	// A mark is a point with its coordinates.
	mark struct {
		plotPoint
		Colour       int
		At, From, To xy
		Previous     *xy // where its line comes from
		PublishedAt  *xy
	}
)

// A nameOrder numbers names as they first appear.
type nameOrder struct {
	Names []string
	index map[string]int
}

func (o *nameOrder) add(name string) {
	if o.index == nil {
		o.index = map[string]int{}
	}
	if _, ok := o.index[name]; !ok {
		o.index[name] = len(o.Names)
		o.Names = append(o.Names, name)
	}
}

func newPlotLayout(data plot, class string) *plotLayout {
	l := &plotLayout{plot: data, Class: class}
	for _, panel := range data.Panels {
		for _, p := range panel.Points {
			l.Series.add(p.Series)
			l.Published = l.Published || p.Published != nil
			l.Projected = l.Projected || p.Projected
		}
	}
	return l
}

func (p plotPanel) categories() nameOrder {
	var o nameOrder
	for _, point := range p.Points {
		o.add(point.Category)
	}
	return o
}

// mark lays out p. place says where a value lies on p's line or column.
func (l *plotLayout) mark(p plotPoint, place func(value float64) xy) mark {
	m := mark{plotPoint: p, At: place(p.Value), From: place(p.Low), To: place(p.High)}
	m.Colour = l.Series.index[p.Series] % seriesColours
	if p.Published != nil {
		m.PublishedAt = new(place(*p.Published))
	}
	return m
}

// drawIntervals has a band for each category and, within it, a line for each series.
func drawIntervals(data plot) template.HTML {
	const width, left, right, top, step, padding = 960, 170, 930, 26, 15, 12
	l := newPlotLayout(data, "intervals")
	band := float64(step*len(l.Series.Names) + padding)
	for _, panel := range data.Panels {
		categories, axis := panel.categories(), newAxis(panel.Points, data.Change, 12)
		l.Stretched = l.Stretched || axis.stretched
		x := func(value float64) float64 { return left + (right-left)*axis.position(value) }
		bottom := top + band*float64(len(categories.Names))

		d := drawing{Title: panel.Title, Width: width, Height: bottom + 1}
		for _, tick := range axis.ticks {
			d.Rules = append(d.Rules, segment{xy{x(tick), top - 4}, xy{x(tick), bottom}, ruleClass(tick)})
			d.Labels = append(d.Labels, chartLabel{xy{x(tick), top - 14}, "middle", axis.label(tick)})
		}
		for i, name := range categories.Names {
			y := top + band*float64(i)
			d.Rules = append(d.Rules, segment{xy{0, y + band}, xy{width, y + band}, "rule"})
			d.Labels = append(d.Labels, chartLabel{xy{0, y + band/2}, "start", name})
		}
		for _, p := range panel.Points {
			bandTop := top + band*float64(categories.index[p.Category])
			y := bandTop + padding/2 + step*(float64(l.Series.index[p.Series])+0.5)
			d.Marks = append(d.Marks, l.mark(p, func(value float64) xy { return xy{x(value), y} }))
		}
		l.Drawings = append(l.Drawings, d)
	}
	return l.render()
}

// drawLines has a line for each series over evenly spaced categories.
func drawLines(data plot) template.HTML {
	const width, height, left, right, top, bottom, letter = 470, 270, 52, 462, 10, 226, 7.5
	l := newPlotLayout(data, "lines")
	for _, panel := range data.Panels {
		categories, axis := panel.categories(), newAxis(panel.Points, data.Change, 7)
		l.Stretched = l.Stretched || axis.stretched
		step := (right - left) / float64(len(categories.Names))
		x := func(category int) float64 { return left + step*(float64(category)+0.5) }
		y := func(value float64) float64 { return bottom - (bottom-top)*axis.position(value) }

		d := drawing{Title: panel.Title, Width: width, Height: height}
		d.Labels = append(d.Labels, chartLabel{xy{(left + right) / 2, height - 10}, "middle", data.Axis})
		for _, tick := range axis.ticks {
			d.Rules = append(d.Rules, segment{xy{left, y(tick)}, xy{right, y(tick)}, ruleClass(tick)})
			d.Labels = append(d.Labels, chartLabel{xy{left - 6, y(tick)}, "end", axis.label(tick)})
		}
		free := 0.0 // where the last label ends; one that would overlap it is left out
		for i, name := range categories.Names {
			name = text.Snip(name, 16, "…")
			half := letter * float64(text.StringWidth(name)+1) / 2
			if x(i)-half >= free {
				d.Labels = append(d.Labels, chartLabel{xy{x(i), bottom + 14}, "middle", name})
				free = x(i) + half
			}
		}
		last := map[string]*xy{}
		byCategory := func(a, b plotPoint) int { return categories.index[a.Category] - categories.index[b.Category] }
		for _, p := range slices.SortedStableFunc(slices.Values(panel.Points), byCategory) {
			m := l.mark(p, func(value float64) xy { return xy{x(categories.index[p.Category]), y(value)} })
			m.Previous = last[p.Series]
			last[p.Series] = &m.At
			d.Marks = append(d.Marks, m)
		}
		l.Drawings = append(l.Drawings, d)
	}
	return l.render()
}

func ruleClass(tick float64) string {
	if tick == 0 {
		return "zero"
	}
	return "rule"
}

//go:embed charts.html
var chartSource string

var chartTemplate = template.Must(template.New("chart").Funcs(template.FuncMap{
	"text":   render.Escape,
	"px":     func(x float64) float64 { return math.Round(10*x) / 10 },
	"colour": func(series int) int { return series % seriesColours },
}).Parse(chartSource))

func (l *plotLayout) render() template.HTML {
	var out strings.Builder
	if err := chartTemplate.Execute(&out, l); err != nil {
		panic(err) // a mistake in the template; no data can cause it
	}
	return template.HTML(out.String())
}
