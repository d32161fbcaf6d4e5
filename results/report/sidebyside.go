package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// sideBySide sets runs next to each other. It computes no ratio between them:
// their rounds were not interleaved, so nothing says how much of a difference is noise.
func (c *composer) sideBySide(runs []*results.Run) {
	host := hostFacts(runs)
	c.Heading(2, "Runs")
	c.Table(factTable(append([]fact{
		{"results", each(runs, func(run *results.Run) string { return run.Name })},
		{"started", each(runs, started)},
		{"cacheprof", each(runs, func(run *results.Run) string { return run.Version })},
		{"command", each(runs, func(run *results.Run) string { return run.Command })},
	}, host...), len(runs)))
	if differing := each(filter(host, fact.differs), func(f fact) string { return f.name }); len(differing) > 0 {
		c.Textf("The hosts differ in %s.", english.WordSeries(differing, "and"))
	} else {
		c.Text("The hosts are alike in all that was recorded.")
	}

	var all []runStudy
	var warned []render.Item
	for i, run := range runs {
		for _, s := range studies(run) {
			all = append(all, runStudy{s, i})
		}
		warned = append(warned, warnings(run, runName(i)+": ")...)
	}
	for _, versions := range groupBy(all, func(s runStudy) string { return s.ID }) {
		c.versions(versions)
	}
	c.List(warned...)
}

// A runStudy is one run's version of a study.
type runStudy struct {
	*study
	run int
}

// versions sets one study's results from several runs in one table.
func (c *composer) versions(versions []runStudy) {
	// Labels and sections must mean the same in every run, so the lines are arranged together.
	joint := &study{Study: versions[0].Study}
	for _, v := range versions {
		joint.lines = append(joint.lines, v.lines...)
		joint.Metrics = slices.Concat(joint.Metrics, v.Metrics)
	}
	joint.arrange()
	c.Heading(2, joint.heading())
	c.Notes(joint.legend()...)

	inGrids := map[*line]bool{}
	for _, v := range versions {
		maps.Copy(inGrids, c.charts(v.study, runName(v.run)+": ", false))
	}
	key := func(l *line) string { return fmt.Sprintf("%q %q", l.section(), l.Arm) }
	lines := each(groupBy(joint.listed(inGrids), key), func(same []*line) *line { return same[0] })

	var bands [][]render.Band // by run, then by metric
	for _, v := range versions {
		own := map[string]*line{}
		for _, l := range v.lines {
			own[key(l)] = l
		}
		bands = append(bands, joint.bands(each(lines, func(l *line) *line { return own[key(l)] })))
	}
	t := render.Table{Names: each(lines, func(l *line) string { return l.label }), Sections: each(lines, (*line).section)}
	for metric := range bands[0] {
		for i, v := range versions {
			band := bands[i][metric]
			band.Title = runName(v.run) + ": " + band.Title
			t.Bands = append(t.Bands, band)
		}
	}
	t.Bands = append(t.Bands, publishedBand(lines))
	c.Table(t)
	c.Notes(byRun(versions, (*study).footnotes)...)
	c.Table(claimTable(versions))
	c.Notes(byRun(versions, func(s *study) []string { return s.Findings })...)
}

// byRun gives each sentence once, and names its runs unless it is true of all.
func byRun(versions []runStudy, sentences func(*study) []string) []string {
	type note struct{ run, text string }
	var all []note
	for _, v := range versions {
		for _, text := range sentences(v.study) {
			all = append(all, note{runName(v.run), text})
		}
	}
	return each(groupBy(all, func(s note) string { return s.text }), func(same []note) string {
		runs := distinct(same, func(s note) string { return s.run })
		return join(": ", known(len(runs) < len(versions), join(", ", runs...)), same[0].text)
	})
}
