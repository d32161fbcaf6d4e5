package report

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// paths shows where each arm gained and lost against its baseline.
func (c *composer) paths(s *study) {
	for _, l := range s.lines {
		if l.Paths == nil {
			continue
		}
		c.Heading(3, "By code path: "+l.title())
		c.Text(pathsSummary(l.Paths))
		t := results.Table{Header: []string{"", l.baseline.label, "change", "interval"}}
		var sections []string
		add := func(changes []results.CodeChange, kind string) {
			changes = largest(changes)
			paths := each(changes, func(c results.CodeChange) []string { return c.Path })
			for i, where := range calltree.Abbreviate(paths) {
				t.Rows = append(t.Rows, pathCells(where, changes[i]))
				sections = append(sections, changes[i].Event+" by "+cmp.Or(changes[i].Label, kind))
			}
		}
		add(l.Paths.Functions, "function, without callees")
		add(l.Paths.Labels, "label")
		add(l.Paths.Paths, "call path, with callees")
		table := plainTable(t)
		table.Sections = sections
		c.Table(table)
		if more := len(l.Paths.Functions) + len(l.Paths.Labels) + len(l.Paths.Paths) - len(t.Rows); more > 0 {
			c.Textf("The results file has %s.", english.Plural(more, "smaller change", ""))
		}
		c.Notes(l.Paths.Notes...)
	}
}

// largest keeps the first changes of each event and label, as they are in order of size.
func largest(changes []results.CodeChange) (kept []results.CodeChange) {
	const most = 8
	seen := map[[2]string]int{}
	for _, change := range changes {
		kind := [2]string{change.Event, change.Label}
		seen[kind]++
		if seen[kind] <= most {
			kept = append(kept, change)
		}
	}
	return kept
}

func pathsSummary(c *results.CodeChanges) string {
	switch {
	case c.Tested == 0:
		return "No function or call path could be tested."
	case len(c.Functions)+len(c.Labels)+len(c.Paths) == 0:
		return fmt.Sprintf("No function or call path changed by more than noise (%d tests over %d rounds).",
			c.Tested, c.Rounds)
	}
	return fmt.Sprintf("Changes per %s beyond noise, with 95%% intervals that allow for all %d tests over %d rounds.",
		cmp.Or(c.Per, "round"), c.Tested, c.Rounds)
}

// pathCells reads like "main > scan", "120 ms", "+31 ms (+26%)" and "+22.1 ms to +40 ms".
func pathCells(where string, c results.CodeChange) []string {
	growth := figure.Growth(c.Delta / math.Abs(c.Base))
	if c.Delta == -c.Base {
		growth = "gone"
	}
	return []string{
		where,
		figure.Amount(c.Base, c.Unit),
		fmt.Sprintf("%s (%s)", figure.Signed(c.Delta, c.Unit), growth),
		figure.Signed(c.Low, c.Unit) + " to " + figure.Signed(c.High, c.Unit),
	}
}
