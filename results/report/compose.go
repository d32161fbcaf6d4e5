package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// A composer turns runs into a document.
type composer struct {
	render.Document
	// page is set for HTML, which has pictures and starts with the verdicts. In a terminal the
	// verdicts come last, so that they stay on the screen.
	page bool
	flameBudget
}

func compose(runs []*results.Run, page bool) *composer {
	c := &composer{page: page}
	if len(runs) == 1 {
		c.run(runs[0])
		return c
	}
	c.sideBySide(runs)
	if page {
		for i, run := range runs {
			c.Heading(1, join(": ", runName(i), run.Name))
			c.run(run)
		}
	}
	return c
}

func (c *composer) run(run *results.Run) {
	if len(run.Rows) == 1 && len(run.Studies) == 0 && rounds(&run.Rows[0]) <= 1 {
		c.listing(run)
		c.List(warnings(run, "")...)
		return
	}
	c.Notes(slices.DeleteFunc([]string{run.Command, hostLine(run)}, isEmpty)...)
	if len(run.Rows) == 0 {
		c.Text("This run has no rows.")
	}
	all := studies(run)
	if c.page {
		c.List(assignWarnings(warnings(run, ""), all)...)
	}
	for _, s := range all {
		c.study(s)
	}
	if c.page {
		c.Heading(2, "Host")
		c.Table(factTable(hostFacts([]*results.Run{run}), 1))
	} else {
		c.List(warnings(run, "")...)
	}
}

func (c *composer) study(s *study) {
	c.Heading(2, s.heading())
	c.Notes(slices.Concat(s.Notes, s.legend())...)
	if c.page {
		c.verdicts(s)
		c.List(s.warnings...)
	}
	table := s.listed(c.charts(s, "", c.page))

	if len(table) > 0 {
		if len(table) < len(s.lines) {
			c.Heading(3, "Other measurements")
		} else if c.page {
			c.Heading(3, "Measurements")
		}
		c.Table(newTable(table, append(s.bands(table), publishedBand(table))))
	}
	c.Notes(s.footnotes()...)
	c.penalties(table)
	for _, extra := range s.Tables {
		c.Heading(3, extra.Title)
		c.Table(plainTable(extra))
	}
	c.paths(s)
	if c.page {
		c.flames(s)
	} else {
		c.verdicts(s)
	}
}

func warnings(run *results.Run, prefix string) []render.Item {
	var items []render.Item
	warn := func(text string) {
		items = append(items, render.Item{Label: "warning", Tone: render.Bad, Text: prefix + text})
	}
	if run.Interrupted {
		warn("the run was interrupted; these are the rounds that finished")
	}
	for _, warning := range run.Warnings {
		warn(warning)
	}
	return items
}

// assignWarnings gives each study the warnings that start with its name, and returns the rest.
func assignWarnings(warnings []render.Item, studies []*study) (general []render.Item) {
	byID := map[string]*study{}
	for _, s := range studies {
		byID[s.ID] = s
	}
	for _, warning := range warnings {
		if id, text, named := strings.Cut(warning.Text, ": "); named && byID[id] != nil {
			warning.Text = text
			byID[id].warnings = append(byID[id].warnings, warning)
		} else {
			general = append(general, warning)
		}
	}
	return general
}

func rounds(row *results.Row) int {
	if m := row.Metrics[results.Time]; m.Available() {
		return len(m.Samples)
	}
	most := 0
	for _, m := range row.Metrics {
		most = max(most, len(m.Samples))
	}
	return most
}

func (s *study) heading() string {
	if s.ID != "" && s.Title != "" {
		return s.ID + ": " + s.Title
	}
	return cmp.Or(s.Title, s.ID)
}
