package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report/internal/doc"
)

// A composer turns runs into a document.
type composer struct {
	doc.Document
	// A page is read from the top, so it starts with the verdicts, and it has
	// pictures. In a terminal the verdicts come last, where the eye is.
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
			c.Heading(1, join(": ", runName(i), run.Dir))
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
	if c.page {
		c.List(warnings(run, "")...)
	}
	for _, s := range studies(run) {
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

func warnings(run *results.Run, prefix string) []doc.Item {
	var items []doc.Item
	warn := func(text string) {
		items = append(items, doc.Item{Label: "warning", Tone: doc.Bad, Text: prefix + text})
	}
	if run.Interrupted {
		warn("the run was interrupted; these are the rounds that finished")
	}
	for _, warning := range run.Warnings {
		warn(warning)
	}
	return items
}

func plainTable(t results.Table) doc.Table {
	column := func(i int) (title string, texts []string) {
		for _, row := range t.Rows {
			texts = append(texts, at(row, i))
		}
		return at(t.Header, i), texts
	}
	var out doc.Table
	out.Corner, out.Names = column(0)
	for i := 1; i < len(t.Header); i++ {
		title, texts := column(i)
		out.Bands = append(out.Bands, doc.Band{Columns: []doc.Column{{
			Title: title,
			Prose: slices.ContainsFunc(texts, func(s string) bool { return !isFigure(s) }),
			Cells: each(texts, func(s string) doc.Cell { return doc.Cell{Text: s} }),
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
