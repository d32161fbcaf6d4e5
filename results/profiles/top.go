package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// TopOptions selects what [Top] prints.
type TopOptions struct {
	Selection Selection
	Base      *profile.Profile // if set, print the changes from this profile
	By        string           // what a row is: "function" or empty, "line", or a label
	Sort      string           // the event that orders the rows; empty for the one that suits them
	Limit     int              // the most rows in a table; 0 for all
	Callees   bool             // count what a function or a line calls as its own
	JSON      bool
}

// Top prints the hottest functions, source lines or label values of a valid profile, with a column for each
// event and each ratio that they give. Against a base it prints those that changed most. The text is safe
// for a terminal. Top changes neither profile.
func Top(w io.Writer, p *profile.Profile, options TopOptions) error {
	options.By = cmp.Or(options.By, byFunction)
	ranking, err := newRanking(p, options)
	if err != nil {
		return err
	}
	page := ranking.page(p)
	if options.JSON {
		return page.writeJSON(w)
	}
	return page.writeText(w)
}

// ranking is the selected samples of one or two profiles, with the rows of a table as their frames.
type ranking struct {
	TopOptions
	accesses     map[string]access
	table        *calltree.Table
	counts, base *calltree.Counts // base is nil without one
	event        *calltree.Column // orders the rows
	columns      []column
	notes        []string // on how the functions were matched with the base's
}

func newRanking(whole *profile.Profile, options TopOptions) (*ranking, error) {
	p, base := view(whole), view(options.Base)
	if err := checkGrouping(p, base, options.By); err != nil {
		return nil, err
	}
	if err := options.Selection.Apply(p, base); err != nil {
		return nil, err
	}
	r := &ranking{TopOptions: options, accesses: regroup(p, base, options.By), table: new(calltree.Table)}
	switch {
	case base == nil:
		r.counts = r.table.Add(p)
	case r.By == byFunction:
		pair := calltree.MatchProfiles(p, base)
		r.table, r.counts, r.base, r.notes = &pair.Table, pair.Arm[0], pair.Base[0], pair.Notes
	default:
		r.counts, r.base = r.table.Add(p), r.table.Add(base)
	}
	var err error
	if r.event, err = r.counts.Pick(cmp.Or(r.Sort, suitedEvent(r.By, r.counts, r.base)), r.base); err != nil {
		return nil, err
	}

	if base == nil {
		unselected := r.counts
		if len(p.Sample) < len(whole.Sample) {
			unselected = new(calltree.Table).Add(whole)
		}
		r.columns = append(eventColumns(r.counts, unselected), ratioColumns(r.counts)...)
	} else {
		r.columns = changeColumns(r.counts, r.base)
	}
	switch {
	case r.By == LabelCacheLine: // Its rows need the width.
		r.columns = slices.DeleteFunc(r.columns, func(c column) bool { return c.Name != r.event.Name })
	case r.By == LabelData && base == nil:
		r.columns = slices.Concat(r.columns, spreadColumns(p, r.table), nodeColumns(p, r.table, r.counts, r.event))
	}
	return r, nil
}

// suitedEvent returns the event that a label is there to explain, or "" if it was not counted.
func suitedEvent(label string, counts, base *calltree.Counts) string {
	var name string
	switch label {
	case LabelData, LabelCacheLine, LabelSharing, LabelField:
		name = MemoryWait
	case LabelState, "wait_event":
		name = OffCPU
	default:
		return ""
	}
	event, err := counts.Pick(name, base)
	if err != nil || len(event.Values) == 0 && label != LabelCacheLine && base == nil {
		return ""
	}
	return name
}

func (r *ranking) page(p *profile.Profile) *page {
	page := &page{
		By: r.By, Sort: r.event.Name, Selection: r.Selection.String(), Columns: r.columns,
		Comments: calltree.Comments(p), Notes: r.notes, againstBase: r.base != nil,
	}
	all := r.table.Root(false).Stacks
	page.Total = newRow(r.columns, "[total]", all)
	if page.Selection != "" {
		page.Total.Name = "[selected]"
	}
	page.heading = r.By
	if r.Callees {
		page.heading += ", with its callees"
	}

	if r.By == LabelCacheLine {
		page.Rows, page.RowsLeftOut = r.contendedLines()
		page.withoutRows = "No contended cache line was found."
	} else {
		page.Rows, page.RowsLeftOut = r.rows(r.rankFrames())
		page.withoutRows = "The profile has no samples."
	}
	if r.base != nil && r.By == byFunction {
		page.Paths, page.PathsLeftOut = r.rows(rankPaths(r.table, r.event, r.base.Like(r.event)))
	}
	return page
}

// rankFrames returns the frames on which anything was counted, the heaviest first.
func (r *ranking) rankFrames() []*place {
	var places []*place
	for frame, stacks := range r.table.Functions(r.Callees) {
		if function := r.table.Frames[frame]; !function.Unmatched {
			places = append(places, &place{path: []string{function.Name}, stacks: stacks})
		}
	}
	return r.rank(places)
}

// rank drops the places on which nothing was counted, and orders the rest by the sorting event,
// and then by the first column.
func (r *ranking) rank(places []*place) []*place {
	places = slices.DeleteFunc(places, func(p *place) bool { return !counted(r.columns, p.stacks) })
	tieBreakers := make(map[*place]float64, len(places))
	for _, p := range places {
		p.weight = r.size(r.event, p.stacks)
		tieBreakers[p] = r.size(r.columns[0].events[0], p.stacks)
	}
	slices.SortFunc(places, func(a, b *place) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(tieBreakers[b], tieBreakers[a]),
			slices.Compare(a.path, b.path))
	})
	return places
}

// size returns the magnitude of an event on some stacks, or of its change if there is a base.
func (r *ranking) size(event *calltree.Column, stacks []int) float64 {
	sum := event.Sum(stacks)
	if r.base != nil {
		sum -= r.base.Like(event).Sum(stacks)
	}
	return math.Abs(sum)
}

// rows returns a row for each of the first places, and how many places are past the limit.
func (r *ranking) rows(places []*place) (rows []row, leftOut int) {
	shown := places[:min(len(places), cmp.Or(r.Limit, len(places)))]
	paths := make([][]string, len(shown))
	for i, p := range shown {
		paths[i] = p.path
	}
	rows = make([]row, len(shown))
	for i, name := range calltree.Abbreviate(paths) {
		rows[i] = newRow(r.columns, name, shown[i].stacks)
		if len(paths[i]) > 1 {
			rows[i].Path = paths[i]
		}
	}
	return rows, len(places) - len(shown)
}

// checkGrouping refuses rows that the profiles cannot give.
func checkGrouping(p, base *profile.Profile, by string) error {
	switch {
	case by == byLine && base != nil && !sameBuilds(p, base):
		return errors.New("the base is of another build, whose lines may have other numbers; compare by function")
	case by == byFunction || by == byLine:
		return nil
	case by == LabelCacheLine && !recorded(p, by):
		return fmt.Errorf("contended lines are found with %s, and %s", MemoryWait, whyNoMemoryWait(p))
	}
	if err := checkLabel(p, base, by); err != nil {
		return fmt.Errorf("%w; --by also takes %s and %s", err, byFunction, byLine)
	}
	return nil
}

// sameBuilds reports whether the programs, and the libraries of the same name, have the same build IDs.
func sameBuilds(p, base *profile.Profile) bool {
	ids := map[string]string{}
	for _, mapping := range p.Mapping {
		ids[path.Base(mapping.File)] = mapping.BuildID
	}
	for i, mapping := range base.Mapping {
		id, ok := ids[path.Base(mapping.File)]
		if i == 0 && len(p.Mapping) > 0 { // The first is the program.
			id, ok = p.Mapping[0].BuildID, true
		}
		// The kernel's frames have no lines.
		if ok && id != mapping.BuildID && !strings.HasPrefix(mapping.File, "[") {
			return false
		}
	}
	return true
}

func whyNoMemoryWait(p *profile.Profile) string {
	if reason := FactsOf(p)[MemoryWait].Unavailable; reason != "" {
		return "it was unavailable: " + reason
	}
	return "this profile lacks it; record with the default events, or with -e " + MemoryWait
}
