package report

import (
	"cmp"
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
	lines []*line
	free  []string // the keys that can differ between the lines
	scale figure.Step
}

// charts adds a study's grids and, if asked, its drawings. It returns the lines that grids cover.
func (c *composer) charts(s *study, prefix string, draw bool) map[*line]bool {
	charts := s.Charts
	if len(charts) == 0 {
		charts = []results.Chart{{Kind: results.Intervals}}
	}
	inGrids := map[*line]bool{}
	for _, declared := range charts {
		v := s.view(declared)
		if !slices.ContainsFunc(v.lines, v.has) {
			continue
		}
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
			c.Figure(v.draw())
		}
		for _, grid := range grids {
			c.Table(grid)
		}
		for _, l := range v.lines {
			inGrids[l] = inGrids[l] || grids != nil
		}
	}
	return inGrids
}

func (s *study) view(declared results.Chart) *view {
	v := &view{Chart: declared}
	v.Metric = cmp.Or(v.Metric, results.Time)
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

	v.scale = figure.Hundredths
	if shown := filter(v.lines, v.has); !v.Relative && len(shown) > 0 {
		largest := slices.Max(each(shown, func(l *line) float64 { return math.Abs(v.value(l)) }))
		v.scale = figure.StepFor(largest, shown[0].metric(v.Metric).Unit, 4)
	}
	return v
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
	what := v.Metric + " (" + sources(v.lines, v.Metric) + ")"
	if v.Relative {
		what = "Change in " + what + " against the baseline"
	}
	unit := strings.TrimSpace(v.scale.Suffix)
	return what + known(unit != "", ", in "+unit)
}

// panels splits the lines with a figure by every key but the axes, and returns the keys that name a panel.
func (v *view) panels(axes ...string) (panels [][]*line, names []string) {
	names = filter(v.free, func(name string) bool { return !slices.Contains(axes, name) })
	return groupBy(filter(v.lines, v.has), func(l *line) string { return l.describe(names) }), names
}

// grids has a table for each panel, shaded on one scale. It is nil if the lines do not form grids.
func (v *view) grids(across, down string) []render.Table {
	panels, names := v.panels(across, down)
	values := each(slices.Concat(panels...), v.value)
	lowest, highest := slices.Min(values), slices.Max(values)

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
			cell.Heat = heat(v.value(l), lowest, highest, v.Relative)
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

// heat returns the shade of a cell. A change runs from -1 to 1. A value runs from 0 at the lowest to 1
// at the highest, on a logarithmic scale if all are positive.
func heat(value, lowest, highest float64, relative bool) float64 {
	switch {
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
		cell = changeCell(l.versusBaseline(v.Metric))
		cell.Text = strings.Replace(cell.Text, "%", "", 1)
	}
	cell.Tip = v.tip(l)
	return cell
}

func (v *view) tip(l *line) string {
	value, change := valueCell(l.metric(v.Metric)), l.versusBaseline(v.Metric)
	return l.title() + ": " + join("; ", value.Text, value.Tip, known(change.Verdict != "", change.String()))
}

// draw has a panel of intervals or of lines for each combination of the other keys.
func (v *view) draw() template.HTML {
	category, series, layout := "arm", "placement", drawIntervals
	if v.Kind == results.Line {
		category, series, layout = v.X, "arm", drawLines
	}
	panels, names := v.panels(category, series)
	data := plot{Change: v.Relative, Axis: category, Omitted: max(len(panels)-maxPanels, 0)}
	for _, panel := range panels[:len(panels)-data.Omitted] {
		data.Panels = append(data.Panels, plotPanel{
			Title: panel[0].describe(names),
			Points: each(panel, func(l *line) plotPoint {
				p := v.point(l)
				p.Category, p.Series = l.key(category), l.key(series)
				return p
			}),
		})
	}
	return layout(data)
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
		}
	} else if m.HasInterval() && !p.Projected {
		p.Low, p.High = m.Low/v.scale.Size, m.High/v.scale.Size
	}
	return p
}
