package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// A summary is a study's one table, with the placements side by side.
// It has a line for each arm or, in a sweep, a line for each case and columns for each arm.
type summary struct {
	*study
	frame      render.Table // without bands
	keys       []string     // one for each line of the table
	placements []string     // the measured ones first
	arms       []string     // those with columns; only "" if the arms are the lines
	prefix     string       // what the columns' titles leave out of the arms' names
	cells      map[[3]string]*line
}

// extras are the columns that a summary has only where there is room.
type extras struct{ misses, published, values, projectedChanges, intervals bool }

var allExtras = extras{true, true, true, true, true}

// summarise returns nil if the lines are too sparse to set side by side.
func (s *study) summarise(lines []*line) *summary {
	measuredFirst := slices.Concat(filter(lines, (*line).isMeasured), lines)
	t := &summary{
		study: s, cells: map[[3]string]*line{},
		placements: distinct(measuredFirst, func(l *line) string { return l.Placement }),
	}
	name, section, arm := (*line).name, func(l *line) string { return l.params }, func(*line) string { return "" }
	if s.sweep != "" {
		others := filter(s.varying, func(name string) bool { return name != s.sweep })
		t.frame.Corner = s.sweep
		name = func(l *line) string { return l.Params[s.sweep] }
		section = func(l *line) string { return l.describe(others) }
		arm = (*line).name
	}
	key := func(l *line) string { return section(l) + "\x00" + name(l) }

	t.arms = distinct(lines, arm)
	if setting := sharedSetting(t.arms); setting != "" {
		t.prefix, t.frame.Caption = setting+"=", "By the value of "+setting+":"
	}
	for _, l := range lines {
		t.cells[[3]string{key(l), l.Placement, arm(l)}] = l
	}
	for _, same := range groupBy(slices.Concat(groupBy(lines, section)...), key) {
		t.keys = append(t.keys, key(same[0]))
		t.frame.Names = append(t.frame.Names, name(same[0]))
		t.frame.Sections = append(t.frame.Sections, section(same[0]))
	}
	// Rows with equal keys would hide each other.
	if len(t.cells) < len(lines) || len(t.keys)*len(t.placements)*len(t.arms) > maxGaps*len(lines) {
		return nil
	}
	return t
}

// sharedSetting returns NAME if there are several arms, and each is called NAME=VALUE.
func sharedSetting(arms []string) string {
	name, _, _ := strings.Cut(arms[0], "=")
	for _, arm := range arms {
		if value, ok := strings.CutPrefix(arm, name+"="); !ok || value == "" || strings.Contains(value, " ") {
			return ""
		}
	}
	return known(len(arms) > 1, name)
}

func (t *summary) title(arm string) string { return strings.TrimPrefix(arm, t.prefix) }

// fitted returns the table with each of the extras that does not make it continue below.
func (t *summary) fitted(width int) render.Table {
	with := extras{published: t.sweep != ""}
	pieces := t.table(with).Pieces(width)
	for _, extra := range []*bool{&with.misses, &with.published, &with.values, &with.projectedChanges, &with.intervals} {
		if !*extra {
			*extra = true
			*extra = t.table(with).Pieces(width) <= pieces
		}
	}
	return t.table(with)
}

func (t *summary) table(with extras) render.Table {
	table := t.frame
	for _, name := range distinct(append([]string{t.headline}, t.Metrics...), itself) {
		for _, placement := range t.placements {
			table.Bands = append(table.Bands, t.metricBand(name, placement, with))
		}
	}
	if with.misses {
		table.Bands = append(table.Bands, t.missBand())
	}
	if with.published {
		table.Bands = append(table.Bands, t.publishedBand())
	}
	return table
}

// column returns an arm's row for each line of the table, or nil where it has none.
func (t *summary) column(placement, arm string) []*line {
	return each(t.keys, func(key string) *line { return t.cells[[3]string{key, placement, arm}] })
}

func (t *summary) under(placement string) []*line {
	return slices.Concat(each(t.arms, func(arm string) []*line { return t.column(placement, arm) })...)
}

func (t *summary) metricBand(name, placement string, with extras) render.Band {
	isHeadline, isFirst := name == t.headline, placement == t.placements[0]
	band := render.Band{Title: metricTitle(name), Source: sources(t.under(placement), name)}
	projected := band.Source == string(results.Projected)
	otherSource := band.Source != "" && !projected && band.Source != sources(t.under(t.placements[0]), name)
	switch {
	case isHeadline && !isFirst && !otherSource:
		band = render.Band{Title: placement}
	case t.hasPlacements():
		band.Title = placement + ": " + band.Title
	}

	for i, arm := range t.arms {
		lines := t.column(placement, arm)
		changes := each(lines, func(l *line) results.Comparison { return l.versusBaseline(name) })
		// A row without a change has only its value to show.
		lacksChange := slices.ContainsFunc(lines, func(l *line) bool { return l != nil && l.timeRatio().Verdict == "" })
		title := "change"
		if i == 0 || with.values || projected || lacksChange {
			band.Columns = append(band.Columns, column(t.title(arm), lines, func(l *line) render.Cell {
				if isHeadline {
					return resultCell(l, name)
				}
				return valueCell(l.metric(name))
			}))
		} else if len(t.arms) > 2 {
			title = t.title(arm)
		}

		columns := comparisonColumns(title, name, changes)
		if len(t.arms) == 1 && !slices.ContainsFunc(changes, func(c results.Comparison) bool { return c.Verdict != "" }) {
			columns[1] = ownIntervalColumn(lines, name)
		}
		if !projected || with.projectedChanges {
			band.Columns = append(band.Columns, columns[0])
		}
		if isHeadline && isFirst || with.intervals {
			band.Columns = append(band.Columns, columns[1])
		}
	}
	return band
}

// missBand has the first placement's ratio of misses: by a counter if there is one, or else by timed loads.
func (t *summary) missBand() render.Band {
	placement, kind := t.placements[0], llcMisses
	if sources(t.under(placement), kind.ratio) == "" {
		kind = slowLoads
	}
	band := render.Band{Title: kind.title, Source: sources(t.under(placement), kind.ratio)}
	if t.hasPlacements() && t.sweep != "" {
		band.Title = placement + ": " + band.Title
	}
	for _, arm := range t.arms {
		title := cmp.Or(t.title(arm), known(t.hasPlacements(), placement), "ratio")
		band.Columns = append(band.Columns, column(title, t.column(placement, arm), func(l *line) render.Cell {
			return valueCell(l.metric(kind.ratio))
		}))
	}
	return band
}

// publishedBand has the published changes under the first placement.
func (t *summary) publishedBand() render.Band {
	band, placement := render.Band{Title: "published"}, t.placements[0]
	for _, arm := range t.arms {
		title := join(": ", known(t.hasPlacements(), placement), known(len(t.arms) > 2, t.title(arm)))
		band.Columns = append(band.Columns, publishedChanges(cmp.Or(title, "change"), t.column(placement, arm), t.headline))
	}
	return band
}
