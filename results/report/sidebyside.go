package report

import (
	"fmt"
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
		{"labels", each(runs, labels)},
		{"started", each(runs, started)},
		{"cacheprof", each(runs, func(run *results.Run) string { return run.Version })},
		{"command", each(runs, func(run *results.Run) string { return run.Command })},
	}, host...), len(runs)))
	if differing := each(filter(host, fact.differs), func(f fact) string { return f.name }); len(differing) > 0 {
		c.Textf("The hosts differ in %s.", english.WordSeries(differing, "and"))
	} else {
		c.Text("The hosts are alike in all that was recorded.")
	}

	for _, versions := range groupBy(runStudies(runs), func(s runStudy) string { return s.ID }) {
		c.versions(versions)
	}
	var warned []render.Item
	for i, run := range runs {
		warned = append(warned, warnings(run, runName(i)+": ")...)
	}
	c.List(warned...)
}

// A runStudy is one run's version of a study.
type runStudy struct {
	*study
	run int
}

func runStudies(runs []*results.Run) (all []runStudy) {
	for i, run := range runs {
		for _, s := range studies(run) {
			all = append(all, runStudy{s, i})
		}
	}
	return all
}

// jointStudy arranges the lines of all versions together, so that labels and sections mean the same in each.
func jointStudy(versions []runStudy) *study {
	joint := &study{Study: versions[len(versions)-1].Study}
	for _, v := range versions {
		joint.lines = append(joint.lines, v.lines...)
		joint.Metrics = slices.Concat(joint.Metrics, v.Metrics)
	}
	joint.arrange()
	return joint
}

// versions sets one study's results from several runs in one table.
func (c *composer) versions(versions []runStudy) {
	joint := jointStudy(versions)
	c.Heading(2, joint.heading())
	findings := each(versions, func(v runStudy) render.Item {
		return render.Item{Label: runName(v.run), Text: v.finding()}
	})
	c.List(filter(findings, func(item render.Item) bool { return item.Text != "" })...)
	if c.form > short {
		c.Notes(slices.Concat(byRun(versions, func(s *study) []string { return s.Notes }), joint.legend())...)
	}

	var inGrids []*line
	for _, v := range versions {
		inGrids = append(inGrids, c.charts(v.views(), runName(v.run)+": ", false)...)
	}
	key := func(l *line) string { return fmt.Sprintf("%q %q", l.section(), l.Arm) }
	lines := each(groupBy(joint.listed(inGrids), key), func(same []*line) *line { return same[0] })

	var bands [][]render.Band // by run, then by metric
	for _, v := range versions {
		own := map[string]*line{}
		for _, l := range v.lines {
			own[key(l)] = l
		}
		aligned := each(lines, func(l *line) *line { return own[key(l)] })
		bands = append(bands, joint.bands(aligned))
		values := &bands[len(bands)-1][0].Columns[0]
		values.Cells = each(aligned, func(l *line) render.Cell { return resultCell(l, joint.headline) })
	}
	t := render.Table{Names: each(lines, (*line).name), Sections: each(lines, (*line).section)}
	for metric := range bands[0] {
		for i, v := range versions {
			band := bands[i][metric]
			band.Title = runName(v.run) + ": " + band.Title
			t.Bands = append(t.Bands, band)
		}
	}
	t.Bands = append(t.Bands, publishedBand(lines))
	c.Table(t)
	c.Notes(byRun(versions, func(s *study) []string {
		clear(c.said) // Each run needs its own reasons.
		if c.form == short {
			return c.key(s)
		}
		return c.footnotes(s)
	})...)
	c.Table(claimTable(versions))
	c.List(slices.Concat(each(versions, func(v runStudy) []render.Item {
		return prefixed(runName(v.run), slices.Concat(c.variableChanges(v.lines), failures(v.lines)))
	})...)...)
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
