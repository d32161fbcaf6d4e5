package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// maxTracks is the most rows of one study that a history follows.
const maxTracks = 24

// A timeline is runs in the order in which they started.
type timeline struct {
	runs        []*results.Run
	hostChanges []string // for each run, how its host differs from that of the run before
}

// A track is the same row in each run of a timeline, or nil where a run lacks it.
type track struct {
	title string
	lines []*line
}

// history gives each study a line for each run, and trend charts.
// Like sideBySide, it computes no ratio between runs.
func (c *composer) history(runs []*results.Run) {
	t := timeline{runs: runs, hostChanges: make([]string, len(runs))}
	for i := 1; i < len(runs); i++ {
		changes := each(filter(hostFacts(runs[i-1:i+1]), fact.differs), func(f fact) string {
			return fmt.Sprintf("%s from %s to %s", f.name, cmp.Or(f.values[0], "unknown"), cmp.Or(f.values[1], "unknown"))
		})
		t.hostChanges[i] = known(len(changes) > 0, "The host changed: "+join("; ", changes...))
	}

	all := groupBy(runStudies(runs), func(s runStudy) string { return s.ID })
	for _, versions := range all {
		if len(all) > 1 || c.form > short {
			c.Heading(2, versions[0].heading())
		}
		c.trend(t, versions)
	}
	if c.form > short {
		c.Notes(append([]string{"The latest run:"}, origin(runs[len(runs)-1])...)...)
	}
}

func (c *composer) trend(t timeline, versions []runStudy) {
	joint, latest := jointStudy(versions), versions[len(versions)-1]
	finding := latest.finding()
	c.Lead(known(finding != "", fmt.Sprintf("%s That is the latest run, %s.", finding, t.name(latest.run))))

	tracks := t.tracks(joint, versions)
	omitted := max(len(tracks)-maxTracks, 0)
	tracks = tracks[:len(tracks)-omitted]
	if c.form == page {
		c.trendChart(t, joint, tracks, true)
		c.trendChart(t, joint, tracks, false)
	}
	c.Table(t.table(joint.headline, tracks))

	notes := append(joint.legend(), "Each change is against the baseline of its own run; "+clearMark+" marks a clear one.")
	if omitted > 0 {
		notes = append(notes, fmt.Sprintf("Each run has %d more rows, which --format csv gives.", omitted))
	}
	c.Notes(notes...)
	for _, v := range versions {
		c.List(prefixed(t.name(v.run), failures(filter(v.lines, func(l *line) bool { return !l.Skipped })))...)
	}
}

// name tells a run by its labels, or else by its place in the order.
func (t timeline) name(run int) string { return cmp.Or(labels(t.runs[run]), runName(run)) }

// axisLabels tells each run by the values of the labels in which runs differ, or else by its number.
func (t timeline) axisLabels() (texts []string) {
	names := filter(keys(t.runs, func(run *results.Run) map[string]string { return run.Labels }), func(name string) bool {
		return len(distinct(t.runs, func(run *results.Run) string { return run.Labels[name] })) > 1
	})
	for i, run := range t.runs {
		values := each(names, func(name string) string { return run.Labels[name] })
		texts = append(texts, cmp.Or(join(", ", values...), strconv.Itoa(i+1)))
	}
	return texts
}

// tracks follows the rows that were measured or failed. Of a set of queries it follows only the mean.
func (t timeline) tracks(joint *study, versions []runStudy) []track {
	runOf := map[*line]int{}
	for _, v := range versions {
		for _, l := range v.lines {
			runOf[l] = v.run
		}
	}
	lines := filter(joint.lines, func(l *line) bool { return l.isMeasured() || l.Error != "" && !l.Skipped })
	if overall := filter(lines, (*line).isAllQueries); len(overall) > 0 {
		lines = overall
	}
	placed := len(distinct(lines, func(l *line) string { return l.Placement })) > 1
	return each(groupBy(lines, (*line).title), func(same []*line) track {
		first := same[0]
		tr := track{join(", ", first.name(), known(placed, first.Placement), first.params), make([]*line, len(t.runs))}
		for _, l := range same {
			tr.lines[runOf[l]] = l
		}
		return tr
	})
}

// table has a line for each run, and a subheading wherever the host changed.
func (t timeline) table(metric string, tracks []track) render.Table {
	table := render.Table{Corner: "run", Sections: t.hostChanges}
	for i := range t.runs {
		table.Names = append(table.Names, t.name(i))
	}
	table.Bands = []render.Band{{Columns: []render.Column{{
		Title: "started", Prose: true,
		Cells: each(t.runs, func(run *results.Run) render.Cell {
			return render.Cell{Text: started(run) + known(run.Interrupted, ", interrupted"), Tip: run.Name}
		}),
	}}}}
	var all []*line
	for _, tr := range tracks {
		changes := each(tr.lines, func(l *line) results.Comparison { return l.versusBaseline(metric) })
		values := column("", tr.lines, func(l *line) render.Cell { return resultCell(l, metric) })
		table.Bands = append(table.Bands, render.Band{
			Title:   tr.title,
			Columns: append([]render.Column{values}, comparisonColumns("change", metric, changes)...),
		})
		all = append(all, tr.lines...)
	}
	table.Caption = metricTitle(metric) + " (" + sources(all, metric) + ")"
	return table
}

// trendChart draws each track over the runs: its change against the baseline, or its own figure.
func (c *composer) trendChart(t timeline, joint *study, tracks []track, relative bool) {
	v := &view{Chart: results.Chart{Kind: results.Line, Metric: joint.headline, Relative: relative}}
	for _, tr := range tracks {
		v.lines = append(v.lines, filter(tr.lines, v.has)...)
	}
	if len(v.lines) == 0 {
		return
	}
	v.chooseScale()

	panel := plotPanel{Labels: t.axisLabels()}
	for i := range t.runs {
		if t.hostChanges[i] != "" {
			panel.Breaks = append(panel.Breaks, plotBreak{Before: i, Tip: t.hostChanges[i]})
		}
		for _, tr := range tracks {
			if l := tr.lines[i]; v.has(l) {
				p := v.point(l)
				p.Category, p.Series, p.Published = i, tr.title, nil
				p.Tip = t.name(i) + ": " + p.Tip
				panel.Points = append(panel.Points, p)
			}
		}
	}
	colours := c.coloursOf("track", joint.ID)
	for _, tr := range tracks {
		colours.add(tr.title)
	}
	c.Heading(3, v.caption())
	c.Figure(drawLines(plot{Panels: []plotPanel{panel}, Axis: "run", Change: relative, Colours: colours, Wide: true}))
}

// inOrderOfStart returns the runs with the earliest first.
func inOrderOfStart(runs []*results.Run) []*results.Run {
	byStart := func(a, b *results.Run) int { return a.Started.Compare(b.Started) }
	return slices.SortedStableFunc(slices.Values(runs), byStart)
}
