package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

const (
	longSweep = 60 // a line chart of more rows than this is also printed as a grid
	maxPanels = 24 // in one drawing; the table has the rest
	maxGaps   = 8  // a grid with more cells than this for each figure is too sparse to print
)

// A view is a chart with the lines that it selects.
type view struct {
	results.Chart
	study *study
	lines []*line
	free  []string // the keys that can differ between the lines
	scale figure.Step
}

// views returns the study's charts that have anything to show.
func (s *study) views() []*view {
	charts := s.Charts
	if len(charts) == 0 {
		if s.headline == throughput && slices.Contains(s.varying, clientsParam) {
			charts = []results.Chart{{Kind: results.Line, X: clientsParam}}
		}
		charts = append(charts, results.Chart{Kind: results.Intervals})
	}
	return filter(each(charts, s.view), func(v *view) bool { return slices.ContainsFunc(v.lines, v.has) })
}

// charts adds the views that are grids and, if asked, those that are drawings. It returns the lines in grids.
func (c *composer) charts(views []*view, prefix string, draw bool) (inGrids []*line) {
	for _, v := range views {
		var grids []render.Table
		switch {
		case v.Kind == results.HeatMap:
			grids = v.grids(v.X, v.Y)
		case v.Kind == results.Line && len(v.lines) > longSweep:
			grids = v.grids("arm", v.X)
		}
		drawn := draw && (v.Kind == results.Line || v.Kind == results.Intervals)
		if grids == nil && !drawn {
			continue
		}

		c.Heading(3, prefix+cmp.Or(v.Title, v.caption()))
		c.Text(known(v.Title != "", v.caption()+":"))
		if drawn {
			c.Figure(c.draw(v))
		}
		if grids != nil {
			c.Figure(v.heatKey())
			inGrids = append(inGrids, v.lines...)
		}
		for _, grid := range grids {
			c.Table(grid)
		}
		if v.Note != "" {
			c.Notes(v.Note)
		}
	}
	return inGrids
}

func (s *study) view(declared results.Chart) *view {
	v := &view{Chart: declared, study: s}
	v.Metric = cmp.Or(v.Metric, s.headline)
	v.lines = filter(s.lines, func(l *line) bool {
		for name, value := range v.Where {
			if l.key(name) != value && (name != "arm" || l.Arm != value) {
				return false
			}
		}
		return true
	})
	if v.Kind == results.Intervals {
		isCompared := func(l *line) bool { return l.versusBaseline(v.Metric).Verdict != "" }
		v.Relative = slices.ContainsFunc(v.lines, isCompared)
	}
	freeParams := filter(s.varying, func(name string) bool { return v.Where[name] == "" })
	v.free = append([]string{"arm", "placement"}, freeParams...)
	v.chooseScale()
	return v
}

func (v *view) chooseScale() {
	v.scale = figure.Hundredths
	if shown := filter(v.lines, v.has); !v.Relative && len(shown) > 0 {
		largest := slices.Max(each(shown, func(l *line) float64 { return math.Abs(v.value(l)) }))
		v.scale = figure.StepFor(largest, shown[0].metric(v.Metric).Unit, 4)
	}
}

// value is a line's figure, or its change as a fraction. It is NaN if there is none.
func (v *view) value(l *line) float64 {
	m, change := l.metric(v.Metric), l.versusBaseline(v.Metric)
	switch {
	case v.Relative && change.Verdict != "":
		return change.Ratio - 1
	case !v.Relative && m.Available():
		return m.Value
	}
	return math.NaN()
}

func (v *view) has(l *line) bool { return !math.IsNaN(v.value(l)) }

func (v *view) caption() string {
	what := metricTitle(v.Metric) + " (" + sources(v.lines, v.Metric) + ")"
	if v.Relative {
		what = "Change in " + what + " against the baseline"
	}
	unit := strings.TrimSpace(v.scale.Suffix)
	unit = cmp.Or(map[string]string{"k": "thousands", "M": "millions", "G": "billions"}[unit], unit)
	return what + known(unit != "", ", in "+unit) + known(v.Metric == throughput, "; higher is better")
}

// panels splits the lines with a figure by every key but the axes, and returns the keys that name a panel.
func (v *view) panels(axes ...string) (panels [][]*line, names []string) {
	names = filter(v.free, func(name string) bool { return !slices.Contains(axes, name) })
	return groupBy(filter(v.lines, v.has), func(l *line) string { return l.describe(names) }), names
}

// grids has a table for each panel, shaded on one scale except where a change is unclear.
// It is nil if the lines do not form grids.
func (v *view) grids(across, down string) []render.Table {
	panels, names := v.panels(across, down)
	lowest, highest := v.extent()

	var grids []render.Table
	for _, panel := range panels {
		xs := distinct(panel, func(l *line) string { return l.key(across) })
		ys := distinct(panel, func(l *line) string { return l.key(down) })
		if len(xs)*len(ys) > maxGaps*len(panel) {
			return nil
		}
		cells := map[[2]string]render.Cell{}
		for _, l := range panel {
			cell := v.cell(l)
			if !v.Relative || l.versusBaseline(v.Metric).Verdict != results.Unclear {
				cell.Heat = v.heat(v.value(l), lowest, highest)
			}
			cells[[2]string{l.key(across), l.key(down)}] = cell
		}
		grids = append(grids, render.Table{
			Caption: panel[0].describe(names),
			Corner:  down + ` \ ` + across,
			Names:   ys,
			Bands: each(xs, func(x string) render.Band {
				column := each(ys, func(y string) render.Cell { return cells[[2]string{x, y}] })
				return render.Band{Columns: []render.Column{{Title: x, Cells: column}}}
			}),
		})
	}
	return grids
}

// extent returns the lowest and the highest value.
func (v *view) extent() (lowest, highest float64) {
	values := each(filter(v.lines, v.has), v.value)
	return slices.Min(values), slices.Max(values)
}

// heatKey gives the figures that some shades stand for.
func (v *view) heatKey() template.HTML {
	const steps = 4
	lowest, highest := v.extent()
	var cells []render.Cell
	for step := 0.0; step <= steps && lowest < highest; step++ {
		value := lowest + (highest-lowest)*step/steps
		if !v.Relative && lowest > 0 {
			value = lowest * math.Pow(highest/lowest, step/steps)
		}
		text := figure.Significant(value/v.scale.Size, 3) + v.scale.Suffix
		if v.Relative {
			text = figure.Change(1+value) + "%"
		}
		cells = append(cells, render.Cell{Text: text, Heat: v.heat(value, lowest, highest)})
	}
	return render.HeatKey(cells)
}

// heat returns the shade of a cell. A change runs from -1, the best, to 1. A value runs from 0 at the
// lowest to 1 at the highest, on a logarithmic scale if all are positive.
func (v *view) heat(value, lowest, highest float64) float64 {
	switch relative := v.Relative; {
	case relative && value != 0 && v.Metric == throughput:
		return -value / max(-lowest, highest)
	case relative && value != 0:
		return value / max(-lowest, highest)
	case !relative && highest > lowest && lowest > 0:
		return math.Log(value/lowest) / math.Log(highest/lowest)
	case !relative && highest > lowest:
		return (value - lowest) / (highest - lowest)
	}
	return 0
}

// cell has a line's figure without the unit, which the caption gives.
func (v *view) cell(l *line) render.Cell {
	m := l.metric(v.Metric)
	cell := sourced(figure.Significant(m.Value/v.scale.Size, 3), m.Source)
	if v.Relative {
		cell = changeCell(v.Metric, l.versusBaseline(v.Metric))
		cell.Text = strings.Replace(cell.Text, "%", "", 1)
	}
	cell.Tip = v.tip(l)
	return cell
}

func (v *view) tip(l *line) string {
	value, change := valueCell(l.metric(v.Metric)), l.versusBaseline(v.Metric)
	return l.title() + ": " + join("; ", value.Text, value.Tip, known(change.Verdict != "", change.String()))
}

// draw has a panel of intervals or of lines for each combination of the keys that it has no axis for.
func (c *composer) draw(v *view) template.HTML {
	category, series, layout := "arm", []string{"placement"}, drawIntervals
	shown := filter(v.lines, v.has)
	switch {
	case v.Kind == results.Line:
		category, series, layout = v.X, []string{"arm"}, drawLines
	case v.study.sweep != "" && len(distinct(shown, (*line).name)) > 1:
		category, series = v.study.sweep, []string{"arm", "placement"}
	case v.study.sweep != "":
		category = v.study.sweep
	}

	// A placement has one colour in the whole page, and an arm in its whole study.
	colours := c.coloursOf(join(", ", series...), known(series[0] == "arm", v.study.ID))
	for _, l := range v.study.lines {
		colours.add(l.describe(series))
	}
	panels, names := v.panels(append(series, category)...)
	data := plot{Change: v.Relative, Axis: category, Colours: colours, Omitted: max(len(panels)-maxPanels, 0)}
	data.Wide = len(panels) == 1
	for _, lines := range panels[:len(panels)-data.Omitted] {
		var categories nameOrder
		points := each(lines, func(l *line) plotPoint {
			p := v.point(l)
			p.Category, p.Series = categories.add(l.key(category)), l.describe(series)
			return p
		})
		panel := plotPanel{Title: lines[0].describe(names), Labels: categories.Names, Points: points}
		data.Panels = append(data.Panels, panel)
	}
	return layout(data)
}

// coloursOf returns the order in which one kind of series takes its colours, within a scope.
func (c *composer) coloursOf(kind, scope string) *nameOrder {
	key := kind + "\x00" + scope
	if c.colours[key] == nil {
		c.colours[key] = new(nameOrder)
	}
	return c.colours[key]
}

func (v *view) point(l *line) plotPoint {
	m, change := l.metric(v.Metric), l.versusBaseline(v.Metric)
	p := plotPoint{Value: v.value(l) / v.scale.Size, Projected: m.Source == results.Projected, Tip: v.tip(l)}
	p.Low, p.High = p.Value, p.Value
	if v.Relative {
		p.Projected = change.Projected
		if change.HasInterval() {
			p.Low, p.High = 100*(change.Low-1), 100*(change.High-1)
		}
		if ratio, ok := l.publishedRatio(v.Metric); ok {
			p.Published = new(100 * (ratio - 1))
			p.PublishedTip = fmt.Sprintf("%s, as published: %s%%, from %s to %s", l.title(), figure.Change(ratio),
				asPublished(l.baseline.Published[v.Metric]), asPublished(l.Published[v.Metric]))
		}
	} else if m.HasInterval() && !p.Projected {
		p.Low, p.High = m.Low/v.scale.Size, m.High/v.scale.Size
	}
	return p
}
