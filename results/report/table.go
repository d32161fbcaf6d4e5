package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// A missKind is one way to tell that a load waited for memory. Their ratios
// have different denominators, so they never share a column.
type missKind struct{ title, ratio, count string }

var (
	llcMisses = missKind{"LLC misses", results.LLCMissRatio, results.LLCLoadMisses}
	slowLoads = missKind{"slow loads", results.SlowLoadRatio, results.SlowLoads}
)

func newTable(lines []*line, bands []render.Band) render.Table {
	return render.Table{
		Names: each(lines, func(l *line) string {
			if l.Error != "" {
				return l.label + " (no result)"
			}
			return l.name()
		}),
		Links:    each(lines, func(l *line) string { return l.anchor }),
		Sections: each(lines, (*line).section),
		Bands:    bands,
	}
}

// bands returns the measured columns: time or throughput, misses, and the study's own metrics.
func (s *study) bands(lines []*line) []render.Band {
	bands := []render.Band{metricBand(lines, s.headline), missBand(lines, llcMisses), missBand(lines, slowLoads)}
	if !slices.ContainsFunc(lines, func(l *line) bool {
		return l.metric(slowLoads.ratio).Available() && !l.metric(llcMisses.ratio).Available()
	}) {
		bands[2].Columns = nil // a counter has measured the misses of every row
	}
	for _, name := range distinct(s.Metrics, itself) {
		if name != s.headline {
			bands = append(bands, metricBand(lines, name))
		}
	}
	return bands
}

// metricBand has a metric's value and its change against the baseline. With
// nothing to compare, it has the value's own interval.
func metricBand(lines []*line, name string) render.Band {
	band := render.Band{Title: metricTitle(name), Source: sources(lines, name), Columns: []render.Column{
		column("", lines, func(l *line) render.Cell { return valueCell(l.metric(name)) }),
	}}
	changes := each(lines, func(l *line) results.Comparison { return l.versusBaseline(name) })
	if slices.ContainsFunc(changes, func(c results.Comparison) bool { return c.Verdict != "" }) {
		band.Columns = append(band.Columns, comparisonColumns("change", name, changes)...)
		return band
	}
	band.Columns = append(band.Columns, ownIntervalColumn(lines, name))
	return band
}

func ownIntervalColumn(lines []*line, name string) render.Column {
	return column("95% interval", lines, func(l *line) render.Cell {
		m := l.metric(name)
		if !m.HasInterval() || m.Low == m.High || m.Source == results.Projected {
			return render.Cell{}
		}
		return render.Cell{Text: ownInterval(m)}
	})
}

// comparisonColumns returns a column of changes in a metric, and one of their intervals.
func comparisonColumns(title, metric string, comparisons []results.Comparison) []render.Column {
	change := func(c results.Comparison) render.Cell { return changeCell(metric, c) }
	return []render.Column{
		{Title: title + " ", Cells: each(comparisons, change)},
		{Title: "95% interval", Cells: each(comparisons, intervalCell)},
	}
}

// missBand has misses as a ratio and per tuple, since one can fall while the other stays level.
func missBand(lines []*line, kind missKind) render.Band {
	return render.Band{Title: kind.title, Source: sources(lines, kind.ratio, kind.count), Columns: []render.Column{
		column("ratio", lines, func(l *line) render.Cell { return valueCell(l.metric(kind.ratio)) }),
		column("/tuple", lines, func(l *line) render.Cell {
			misses, tuples := l.metric(kind.count), l.metric(results.Tuples)
			if !misses.Available() || !tuples.Available() || tuples.Value <= 0 {
				return render.Cell{}
			}
			return sourced(figure.Significant(misses.Value/tuples.Value, 3), misses.Source)
		}),
		column("count", lines, func(l *line) render.Cell {
			if l.metric(results.Tuples).Available() {
				return render.Cell{}
			}
			return valueCell(l.metric(kind.count))
		}),
	}}
}

func publishedBand(lines []*line) render.Band {
	band := render.Band{Title: "published"}
	for _, name := range inCustomaryOrder(keys(lines, func(l *line) map[string]results.Figure { return l.Published })) {
		title := cmp.Or(map[string]string{results.LLCMissRatio: "LLC miss"}[name], name)
		band.Columns = append(band.Columns, column(title, lines, func(l *line) render.Cell {
			number, ok := l.Published[name]
			if !ok {
				return render.Cell{}
			}
			return render.Cell{Text: asPublished(number)}
		}))
		if name == results.Time || name == throughput {
			band.Columns = append(band.Columns, publishedChanges("change", lines, name))
		}
	}
	return band
}

func publishedChanges(title string, lines []*line, metric string) render.Column {
	return column(title, lines, func(l *line) render.Cell {
		ratio, ok := l.publishedRatio(metric)
		return render.Cell{Text: known(ok, figure.Change(ratio)+"%")}
	})
}

// penalties has a line for each arm and a band for each placement but local.
func (c *composer) penalties(lines []*line) {
	lines = filter(lines, func(l *line) bool { return l.Error == "" && l.VersusLocal[results.Time].Verdict != "" })
	if len(lines) == 0 {
		return
	}
	armKey := func(l *line) string { return fmt.Sprintf("%q %q", l.params, l.Arm) }
	arms := each(groupBy(slices.Concat(groupBy(lines, func(l *line) string { return l.params })...), armKey),
		func(same []*line) *line { return same[0] })
	t := render.Table{
		Names:    each(arms, (*line).name),
		Sections: each(arms, func(l *line) string { return l.params }),
	}
	columns := func(title string, byArm map[string]results.Comparison) []render.Column {
		inOrder := each(arms, func(l *line) results.Comparison { return byArm[armKey(l)] })
		return comparisonColumns(title, results.Time, inOrder)
	}
	for _, placed := range groupBy(lines, func(l *line) string { return l.Placement }) {
		penalty, change := map[string]results.Comparison{}, map[string]results.Comparison{}
		for _, l := range placed {
			penalty[armKey(l)], change[armKey(l)] = l.VersusLocal[results.Time], l.PenaltyChange[results.Time]
		}
		t.Bands = append(t.Bands, render.Band{Title: placed[0].Placement, Columns: slices.Concat(
			columns("penalty", penalty),
			columns("change", change),
		)})
	}
	c.Heading(3, "Penalty against local")
	c.Table(t)
	c.Notes("A penalty is the arm's time against its own local time. " +
		"A change is that ratio against the baseline's: below 0, the arm suffers less.")
}

func column(title string, lines []*line, cell func(*line) render.Cell) render.Column {
	return render.Column{Title: title, Cells: each(lines, cell)}
}

// sources names where the figures of some metrics came from. Among measured
// figures, projected ones are told by their mark.
func sources(lines []*line, names ...string) string {
	var all []string
	for _, l := range lines {
		for _, name := range names {
			if m := l.metric(name); m.Available() {
				all = append(all, string(m.Source))
			}
		}
	}
	if all = distinct(all, itself); len(all) > 1 {
		all = filter(all, func(source string) bool { return source != string(results.Projected) })
	}
	return join(", ", all...)
}

func plainTable(t results.Table) render.Table {
	column := func(i int) (title string, texts []string) {
		for _, row := range t.Rows {
			texts = append(texts, at(row, i))
		}
		return at(t.Header, i), texts
	}
	var out render.Table
	out.Corner, out.Names = column(0)
	for i := 1; i < len(t.Header); i++ {
		title, texts := column(i)
		out.Bands = append(out.Bands, render.Band{Columns: []render.Column{{
			Title: title,
			Prose: slices.ContainsFunc(texts, func(s string) bool { return !isFigure(s) }),
			Cells: each(texts, func(s string) render.Cell { return render.Cell{Text: s} }),
		}}})
	}
	return out
}

func isFigure(s string) bool {
	const longest = 20
	return s == "" || len(s) <= longest && strings.ContainsAny(s[:1], "0123456789+-~")
}

func at(texts []string, i int) string {
	if i < len(texts) {
		return texts[i]
	}
	return ""
}
