package profiles

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// TopOptions selects what [Top] prints.
type TopOptions struct {
	Base    *profile.Profile // if set, print the changes from this profile
	Sort    string           // the event that orders the rows; empty for the profile's own choice
	Limit   int              // the most rows in a table; 0 for all
	Callees bool             // count what a function calls as its own
}

// Top prints the hottest functions of a valid profile, with a column for each
// event and each ratio that they give. Against a base it prints the functions
// and call paths that changed most. The text is safe for a terminal.
func Top(w io.Writer, p *profile.Profile, options TopOptions) error {
	var table calltree.Table
	var base *calltree.Counts
	counts := table.Add(p)
	if options.Base != nil {
		base = table.Add(options.Base)
	}
	event, err := counts.Pick(options.Sort, base)
	if err != nil {
		return err
	}

	page := &page{limit: options.Limit, all: table.Root(false).Stacks}
	for _, comment := range calltree.Comments(p) {
		page.line("# " + comment)
	}
	heading := "function"
	if options.Callees {
		heading = "function, with its callees"
	}
	rank := event.Sum
	if base == nil {
		page.columns = totalColumns(counts)
	} else {
		page.columns = changeColumns(counts, base)
		rank = func(stacks []int) float64 { return event.Sum(stacks) - base.Like(event).Sum(stacks) }
	}

	if !slices.ContainsFunc(page.all, func(stack int) bool { return page.counted([]int{stack}) }) {
		page.line("The profile has no samples.")
	} else {
		page.table(heading, rankFunctions(&table, options.Callees, rank, page.counted))
	}
	if base != nil {
		if changed := rankPaths(&table, event, base.Like(event)); len(changed) > 0 {
			page.table("call path, with its callees", changed)
		}
	}
	page.footnotes(base != nil)
	_, err = io.WriteString(w, page.text.String())
	return err
}

// rankFunctions returns the functions on which anything was counted, by falling magnitude of rank.
func rankFunctions(table *calltree.Table, callees bool, rank func([]int) float64, counted func([]int) bool) []*place {
	var places []*place
	for frame, stacks := range table.Functions(callees) {
		if counted(stacks) {
			name := table.Frames[frame].Name
			places = append(places, &place{path: []string{name}, stacks: stacks, weight: math.Abs(rank(stacks))})
		}
	}
	slices.SortFunc(places, func(a, b *place) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), slices.Compare(a.path, b.path))
	})
	return places
}

// rankPaths returns the call paths that account for the change in an event.
func rankPaths(table *calltree.Table, event, base *calltree.Column) []*place {
	weight := &calltree.Column{Values: map[int]float64{}}
	pool(weight, event, nil)
	pool(weight, base, nil)
	places := paths(table, weight)
	deltas := map[*place]float64{}
	for _, p := range places {
		deltas[p] = event.Sum(p.stacks) - base.Sum(p.stacks)
	}
	return culprits(places, deltas)
}

// page is the text that Top prints.
type page struct {
	text     strings.Builder
	columns  []column
	all      []int // every stack
	limit    int
	doubtful bool // whether a cell is marked
}

func (p *page) line(text string) { p.text.WriteString(render.Escape(text) + "\n") }

func (p *page) paragraph() {
	if p.text.Len() > 0 {
		p.line("")
	}
}

// counted reports whether any column has a value on the stacks.
func (p *page) counted(stacks []int) bool {
	return slices.ContainsFunc(p.columns, func(c column) bool {
		return slices.ContainsFunc(c.events, func(event *calltree.Column) bool { return event.Sum(stacks) != 0 })
	})
}

func (p *page) table(heading string, places []*place) {
	p.paragraph()
	// Names come last and unpadded, since one can be longer than the screen.
	aligned := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, cell func(column) string) {
		for _, c := range p.columns {
			fmt.Fprint(aligned, render.Escape(cell(c)), "\t")
		}
		fmt.Fprintln(aligned, " ", render.Escape(name))
	}
	figures := func(name string, stacks []int) {
		row(name, func(c column) string {
			text, doubtful := c.cell(stacks)
			p.doubtful = p.doubtful || doubtful
			return text
		})
	}

	row(heading, func(c column) string { return c.heading })
	figures("[total]", p.all)
	shown := min(len(places), cmp.Or(p.limit, len(places)))
	paths := make([][]string, shown)
	for i := range paths {
		paths[i] = places[i].path
	}
	for i, name := range calltree.Abbreviate(paths) {
		figures(name, places[i].stacks)
	}
	_ = aligned.Flush() // A strings.Builder takes everything.
	if shown < len(places) {
		p.line(fmt.Sprintf("  and %d more", len(places)-shown))
	}
}

func (p *page) footnotes(againstBase bool) {
	var notes []string
	for _, c := range p.columns {
		if c.meaning != "" {
			notes = append(notes, c.heading+": "+c.meaning)
		}
	}
	switch {
	case againstBase:
		notes = append(notes,
			fmt.Sprintf("%s marks a change within sampling noise, or a ratio of under %d samples.",
				doubtMark, calltree.MinSamples),
			"Two runs also differ by chance: 'cacheprof compare --profile' gives intervals.")
	case p.doubtful:
		notes = append(notes, fmt.Sprintf("%s marks a ratio of under %d samples.", doubtMark, calltree.MinSamples))
	}
	if len(notes) > 0 {
		p.paragraph()
	}
	for _, note := range notes {
		p.line(note)
	}
}
