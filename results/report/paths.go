package report

import (
	"fmt"
	"math"
	"slices"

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
		functions := largest(l.Paths.Functions)
		changes := slices.Concat(functions, largest(l.Paths.Paths))
		paths := each(changes, func(c results.CodeChange) []string { return c.Path })
		for i, where := range calltree.Abbreviate(paths) {
			kind := " by function, without callees"
			if i >= len(functions) {
				kind = " by call path, with callees"
			}
			t.Rows = append(t.Rows, pathCells(where, changes[i]))
			sections = append(sections, changes[i].Event+kind)
		}
		table := plainTable(t)
		table.Sections = sections
		c.Table(table)
		if more := len(l.Paths.Functions) + len(l.Paths.Paths) - len(changes); more > 0 {
			c.Textf("The results file has %s.", english.Plural(more, "smaller change", ""))
		}
	}
}

// largest keeps the first changes of each event, as they are in order of size.
func largest(changes []results.CodeChange) (kept []results.CodeChange) {
	const perEvent = 8
	seen := map[string]int{}
	for _, change := range changes {
		seen[change.Event]++
		if seen[change.Event] <= perEvent {
			kept = append(kept, change)
		}
	}
	return kept
}

func pathsSummary(c *results.CodeChanges) string {
	if len(c.Functions)+len(c.Paths) == 0 {
		return fmt.Sprintf("No function or call path changed by more than noise (%d tests over %d rounds).",
			c.Tested, c.Rounds)
	}
	return fmt.Sprintf("Changes per round beyond noise, with 95%% intervals that allow for all %d tests over %d rounds.",
		c.Tested, c.Rounds)
}

// pathCells reads like "main > scan", "120 ms", "+31 ms (+26%)" and "+22.1 ms to +40 ms".
func pathCells(where string, c results.CodeChange) []string {
	return []string{
		where,
		figure.Amount(c.Base, c.Unit),
		fmt.Sprintf("%s (%s)", figure.Signed(c.Delta, c.Unit), figure.Growth(c.Delta/math.Abs(c.Base))),
		figure.Signed(c.Low, c.Unit) + " to " + figure.Signed(c.High, c.Unit),
	}
}
