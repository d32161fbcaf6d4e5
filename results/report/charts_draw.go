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

// A plot is panels that share a legend and an axis of values.
// It is drawn as inline SVG, which the page's style sheet colours.
// The fields of the types in this file are exported for charts.html.
type plot struct {
	Panels  []plotPanel
	Omitted int    // further panels that there was no room for
	Axis    string // what the categories are
	Change  bool   // the values are changes in percent
	Wide    bool   // a panel of lines takes the page's whole width
	Colours *nameOrder
}

// A plotPanel is one pair of axes. Series keep the order of the points.
type plotPanel struct {
	Title  string
	Labels []string // of the categories
	Points []plotPoint
	Breaks []plotBreak
}

// A plotBreak is a change of host. No line joins the categories on either side of it.
type plotBreak struct {
	Before int
	Tip    string
}

// A plotPoint is a value with its interval, which may have no width.
type plotPoint struct {
	Category          int
	Series            string
	Value, Low, High  float64
	Published         *float64
	Projected         bool
	Tip, PublishedTip string
}

// seriesColours is the number of series that the style sheet can tell apart.
const seriesColours = 8

// A plotLayout is a plot with a drawing of each panel.
type plotLayout struct {
	plot
	Class                        string
	Drawings                     []drawing
	Series                       nameOrder
	Published, Projected, Broken bool
	axis                         axis
}

// A drawing takes whatever width it is given, while its text keeps its size.
// So X is in percent of that width, and Y in pixels.
type drawing struct {
	Title          string
	Gutter, Height float64 // in pixels; the labels on the left lie in the gutter
	Rules          []segment
	Labels         []chartLabel
	Marks          []mark
}

type (
	xy      struct{ X, Y float64 }
	segment struct {
		From, To   xy
		Class, Tip string
	}
	chartLabel struct {
		At          xy
		Class, Text string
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

// add returns the name's number.
func (o *nameOrder) add(name string) int {
	if o.index == nil {
		o.index = map[string]int{}
	}
	if _, ok := o.index[name]; !ok {
		o.index[name] = len(o.Names)
		o.Names = append(o.Names, name)
	}
	return o.index[name]
}

func newPlotLayout(data plot, class string, maxTicks int) *plotLayout {
	l := &plotLayout{plot: data, Class: class}
	var all []plotPoint
	for _, panel := range data.Panels {
		all = append(all, panel.Points...)
		l.Broken = l.Broken || len(panel.Breaks) > 0
	}
	for _, p := range all {
		l.Series.add(p.Series)
		l.Published = l.Published || p.Published != nil
		l.Projected = l.Projected || p.Projected
	}
	l.axis = newAxis(all, data.Change, maxTicks)
	return l
}

// Colour returns the number of a series' class in the style sheet.
func (l *plotLayout) Colour(series string) int { return l.Colours.add(series) % seriesColours }

// Stretched reports whether the axis is nearly logarithmic.
func (l *plotLayout) Stretched() bool { return l.axis.stretched }

// mark lays out p. place says where a value lies on p's line or column.
func (l *plotLayout) mark(p plotPoint, place func(value float64) xy) mark {
	m := mark{plotPoint: p, Colour: l.Colour(p.Series), At: place(p.Value), From: place(p.Low), To: place(p.High)}
	if p.Published != nil {
		m.PublishedAt = new(place(*p.Published))
	}
	return m
}

// letterWidth is about the pixels that a column of a label takes.
const letterWidth = 6.8

// drawIntervals has a band for each category and, within it, a line for each series.
func drawIntervals(data plot) template.HTML {
	const top, step, padding = 20, 10, 5
	l := newPlotLayout(data, "intervals", 11)
	band := float64(step*len(l.Series.Names) + padding)
	x := func(value float64) float64 { return 100 * l.axis.position(value) }
	widest := min(text.StringWidth(data.Axis)+3, maxLabel) // with room for half of the first tick
	for _, panel := range data.Panels {
		for _, name := range panel.Labels {
			widest = max(widest, min(text.StringWidth(name), maxLabel))
		}
	}

	for _, panel := range data.Panels {
		bottom := top + band*float64(len(panel.Labels))
		d := drawing{Title: panel.Title, Gutter: letterWidth*float64(widest) + 16, Height: bottom + 1}
		if data.Axis != "arm" {
			d.Labels = append(d.Labels, chartLabel{xy{0, top - 12}, "left corner", text.Snip(data.Axis, maxLabel, "…")})
		}
		zero := slices.Index(l.axis.ticks, 0)
		for i, tick := range l.axis.ticks {
			// A narrow screen has room for only every other label.
			class := known((i-zero)%2 != 0, "minor")
			d.Rules = append(d.Rules, segment{From: xy{x(tick), top - 3}, To: xy{x(tick), bottom}, Class: ruleClass(tick)})
			d.Labels = append(d.Labels, chartLabel{xy{x(tick), top - 12}, class, l.axis.label(tick)})
		}
		for i, name := range panel.Labels {
			y := top + band*float64(i)
			d.Rules = append(d.Rules, segment{From: xy{0, y + band}, To: xy{100, y + band}, Class: "rule"})
			d.Labels = append(d.Labels, chartLabel{xy{0, y + band/2}, "left", text.Snip(name, maxLabel, "…")})
		}
		for _, p := range panel.Points {
			y := top + band*float64(p.Category) + padding/2.0 + step*(float64(l.Series.index[p.Series])+0.5)
			d.Marks = append(d.Marks, l.mark(p, func(value float64) xy { return xy{x(value), y} }))
		}
		l.Drawings = append(l.Drawings, d)
	}
	return l.render()
}

// drawLines has a line for each series over evenly spaced categories.
func drawLines(data plot) template.HTML {
	const gutter, height, top, bottom = 52, 250, 10, 208
	l := newPlotLayout(data, join(" ", "lines", known(data.Wide, "wide")), 7)
	y := func(value float64) float64 { return bottom - (bottom-top)*l.axis.position(value) }
	for _, panel := range data.Panels {
		step := 100 / float64(len(panel.Labels))
		// The series stand slightly apart, so that no interval hides another.
		count := float64(len(l.Series.Names))
		apart := min(0.5, step/(2*count))
		x := func(p plotPoint) float64 {
			return step*(float64(p.Category)+0.5) + apart*(float64(l.Series.index[p.Series])-(count-1)/2)
		}

		d := drawing{Title: panel.Title, Gutter: gutter, Height: height}
		d.Labels = append(categoryLabels(panel.Labels, data.Wide, bottom+14), chartLabel{xy{50, height - 10}, "", data.Axis})
		for _, tick := range l.axis.ticks {
			d.Rules = append(d.Rules, segment{From: xy{0, y(tick)}, To: xy{100, y(tick)}, Class: ruleClass(tick)})
			d.Labels = append(d.Labels, chartLabel{xy{0, y(tick)}, "left", l.axis.label(tick)})
		}
		for _, b := range panel.Breaks {
			at := step * float64(b.Before)
			d.Rules = append(d.Rules, segment{xy{at, top}, xy{at, bottom}, "break", b.Tip})
		}

		last := map[string]mark{}
		byCategory := func(a, b plotPoint) int { return a.Category - b.Category }
		for _, p := range slices.SortedStableFunc(slices.Values(panel.Points), byCategory) {
			m := l.mark(p, func(value float64) xy { return xy{x(p), y(value)} })
			previous, ok := last[p.Series]
			between := func(b plotBreak) bool { return previous.Category < b.Before && b.Before <= p.Category }
			if ok && !slices.ContainsFunc(panel.Breaks, between) {
				m.Previous = &previous.At
			}
			last[p.Series] = m
			d.Marks = append(d.Marks, m)
		}
		l.Drawings = append(l.Drawings, d)
	}
	return l.render()
}

// categoryLabels spaces names evenly at height y, and leaves out those that would overlap.
// Those that fit only on a wide screen are minor.
func categoryLabels(names []string, wide bool, y float64) (labels []chartLabel) {
	const narrowest, longest = 290.0, 12 // pixels and columns
	names = each(names, func(name string) string { return text.Snip(name, longest, "…") })
	room := letterWidth * float64(slices.Max(each(names, text.StringWidth))+1) * float64(len(names))
	stride := int(math.Ceil(room / narrowest))
	minorStride := stride
	if wide {
		minorStride = (stride + 1) / 2
		stride = 2 * minorStride
	}
	for i := 0; i < len(names); i += minorStride {
		x := 100 * (float64(i) + 0.5) / float64(len(names))
		labels = append(labels, chartLabel{xy{x, y}, known(i%stride != 0 && room > narrowest, "minor"), names[i]})
	}
	return labels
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
	"text":  render.Escape,
	"round": func(x float64) float64 { return math.Round(100*x) / 100 },
}).Parse(chartSource))

func (l *plotLayout) render() template.HTML {
	var out strings.Builder
	if err := chartTemplate.Execute(&out, l); err != nil {
		panic(err) // a mistake in the template; no data can cause it
	}
	return template.HTML(out.String())
}
