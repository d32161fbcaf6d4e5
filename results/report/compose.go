package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// A form says how much of the results a document has. Each has what those before it have.
type form int

const (
	short   form = iota // for a terminal: the finding, one table and the verdicts
	post                // for other people: also the command, the host, the set-up and the footnotes
	verbose             // every figure and code path
	page                // also charts and flame graphs
)

// A composer turns runs into a document.
type composer struct {
	render.Document
	form    form
	said    map[string]bool
	colours map[string]*nameOrder // of the series in charts, by what they stand for
	flameBudget
}

// compose makes a document of at least the given form.
func (o Options) compose(runs []*results.Run, f form) *composer {
	if o.Verbose {
		f = max(f, verbose)
	}
	c := &composer{form: f, said: map[string]bool{}, colours: map[string]*nameOrder{}}
	switch {
	case o.History:
		c.history(inOrderOfStart(runs))
	case len(runs) == 1:
		c.run(runs[0])
	default:
		c.sideBySide(runs)
		if f == page {
			for i, run := range runs {
				c.Heading(1, join(": ", runName(i), run.Name))
				c.run(run)
			}
		}
	}
	return c
}

// once returns a sentence the first time that it is given in a run, and nothing after that.
func (c *composer) once(sentence string) string {
	defer func() { c.said[sentence] = true }()
	return known(!c.said[sentence], sentence)
}

func (c *composer) run(run *results.Run) {
	clear(c.said)
	if len(run.Rows) == 1 && len(run.Studies) == 0 && rounds(&run.Rows[0]) <= 1 {
		c.listing(run)
		c.List(warnings(run, "")...)
		return
	}
	if len(run.Rows) == 0 {
		c.Text("This run has no rows.")
	}
	all := studies(run)
	general := warnings(run, "")
	if c.form == page {
		general = assignWarnings(general, all)
	}
	if len(all) > 1 && c.form == page {
		c.Notes(c.eachOnce(origin(run))...)
		c.List(general...)
		c.List(each(all, func(s *study) render.Item {
			return render.Item{Label: s.ID, Text: cmp.Or(s.finding(), s.Title)}
		})...)
	}

	for _, s := range all {
		if len(all) > 1 || c.form > short {
			c.Heading(2, s.heading())
		}
		c.study(s, run)
	}
	if c.form == page {
		c.Heading(2, "Host")
		c.Table(factTable(hostFacts([]*results.Run{run}), 1))
	}
	if c.form < page || len(all) == 0 {
		c.List(general...)
	}
}

func (c *composer) study(s *study, run *results.Run) {
	// A study's own findings lead if the rows give no single answer.
	finding, ownFindings := s.finding(), s.Findings
	switch {
	case finding == "":
		c.paragraphs(ownFindings)
		ownFindings = nil
	case run.Host.Nodes == 1 && !s.hasMeasuredPlacements():
		finding = join(" ", finding, c.once(oneNode))
	default:
		finding = join(" ", finding, s.whyProjected())
	}
	c.Lead(finding)

	if c.form == page {
		c.studyPage(s, run, ownFindings)
		return
	}
	leading, trailing := s.splitListings()
	if c.form > short {
		c.Notes(slices.Concat(c.eachOnce(origin(run)), s.Notes, s.legend())...)
		c.listings(leading)
		c.List(s.armsInWords()...)
	}
	c.figures(s, s.listed(c.charts(s.views(), "", false)))
	c.verdicts(s, ownFindings)
	c.extraTables(s)
	if c.form > short {
		c.listings(trailing)
	}
	c.codeChanges(s)
}

const oneNode = "With one NUMA node, this host cannot measure what placement does."

// studyPage follows the finding with the main chart and the arms, which fill the first screen.
func (c *composer) studyPage(s *study, run *results.Run, findings []string) {
	views := s.views()
	main := min(len(views), 1)
	inGrids := c.charts(views[:main], "", true)
	c.List(s.armsInWords()...)
	c.warningsWithCode(s.warnings)
	c.verdicts(s, findings)
	leading, trailing := s.splitListings()
	c.listings(leading)
	inGrids = append(inGrids, c.charts(views[main:], "", true)...)
	c.Notes(slices.Concat(c.eachOnce(origin(run)), s.Notes, s.legend())...)

	graphs := c.flames(s) // first, so that the table can link to them
	lines := s.listed(inGrids)
	if len(lines) == len(s.lines) && len(lines) > 0 {
		c.Heading(3, "Measurements")
	}
	c.figures(s, lines)
	c.extraTables(s)
	c.listings(trailing)
	c.codeChanges(s)
	c.Blocks = append(c.Blocks, graphs.Blocks...)
}

// figures adds the tables of some lines, and the notes on how to read them.
func (c *composer) figures(s *study, lines []*line) {
	if 0 < len(lines) && len(lines) < len(s.lines) {
		c.Heading(3, "Other measurements")
	}
	var sum *summary
	if len(lines) > 0 && (c.form == short || s.sweep != "") {
		sum = s.summarise(lines)
	}
	switch {
	case sum == nil:
	case c.form == post:
		c.Table(sum.table(allExtras))
	default:
		c.Table(sum.fitted(render.Terminal))
	}
	if sum == nil || c.form >= verbose {
		c.Heading(3, known(sum != nil, "Each row in full"))
		c.Table(newTable(lines, append(s.bands(lines), publishedBand(lines))))
	}

	if c.form == short {
		c.Notes(c.key(s)...)
		return
	}
	c.Notes(c.footnotes(s)...)
	if s.sweep == "" || c.form >= verbose {
		c.penalties(lines)
	}
}

func (c *composer) extraTables(s *study) {
	for _, extra := range s.Tables {
		c.Heading(3, extra.Title)
		c.Table(plainTable(extra))
	}
}

// warningsWithCode keeps the layout of the lines after a warning's first, such as two plans.
func (c *composer) warningsWithCode(warnings []render.Item) {
	var items []render.Item
	for _, warning := range warnings {
		var code string
		warning.Text, code, _ = strings.Cut(warning.Text, "\n")
		items = append(items, warning)
		if code != "" {
			c.List(items...)
			c.Code(strings.Split(code, "\n")...)
			items = nil
		}
	}
	c.List(items...)
}

// splitListings returns the listings that fit on a screen before the table, and those that must follow it.
func (s *study) splitListings() (leading, trailing []results.Listing) {
	const screen = 50
	lines := 0
	for i, listing := range s.Listings {
		if lines += len(listing.Lines); lines > screen {
			return s.Listings[:i], s.Listings[i:]
		}
	}
	return s.Listings, nil
}

func (c *composer) listings(listings []results.Listing) {
	for _, listing := range listings {
		c.Text(listing.Title + ":")
		c.Code(listing.Lines...)
	}
}

func (c *composer) paragraphs(texts []string) {
	for _, text := range texts {
		c.Text(text)
	}
}

func (c *composer) eachOnce(sentences []string) []string {
	return slices.DeleteFunc(each(sentences, c.once), isEmpty)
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
// A study that is alone gets them all.
func assignWarnings(warnings []render.Item, studies []*study) (general []render.Item) {
	byID := map[string]*study{}
	for _, s := range studies {
		byID[s.ID] = s
	}
	for _, warning := range warnings {
		switch id, text, named := strings.Cut(warning.Text, ": "); {
		case named && byID[id] != nil:
			warning.Text = text
			byID[id].warnings = append(byID[id].warnings, warning)
		case len(studies) == 1:
			studies[0].warnings = append(studies[0].warnings, warning)
		default:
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
