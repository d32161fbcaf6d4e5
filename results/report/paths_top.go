package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// codeChanges adds as many of the changes by code path as the form has room for.
func (c *composer) codeChanges(s *study) {
	switch {
	case c.form < verbose && s.HidePaths:
	case c.form == short, c.form == post && s.sweep != "":
		c.topPaths(s)
	default:
		c.paths(s)
	}
}

// topPaths has one table, with the largest changes of the rows whose time changed most.
func (c *composer) topPaths(s *study) {
	const maxRows, maxPerEvent, maxPerRow = 3, 3, 6
	profiled := filter(s.lines, func(l *line) bool { return l.Paths != nil })
	changed := filter(profiled, func(l *line) bool { return len(l.Paths.Functions)+len(l.Paths.Paths) > 0 })
	if len(changed) == 0 {
		c.Text(known(len(profiled) > 0, "No function or call path changed by more than noise."))
		return
	}
	effect := func(l *line) float64 { return math.Abs(math.Log(l.timeRatio().Ratio)) }
	slices.SortStableFunc(changed, func(a, b *line) int { return cmp.Compare(effect(b), effect(a)) })

	const corner = "by code path (--verbose has all)"
	t := results.Table{Header: []string{corner, changed[0].baseline.label, "change", "interval"}}
	var sections []string
	for _, l := range changed[:min(len(changed), maxRows)] {
		changes := firstOfEach(l.Paths.Functions, maxPerEvent)
		if len(changes) == 0 {
			changes = firstOfEach(l.Paths.Paths, maxPerEvent)
		}
		changes = changes[:min(len(changes), maxPerRow)]
		for i, where := range calltree.Abbreviate(each(changes, func(c results.CodeChange) []string { return c.Path })) {
			t.Rows = append(t.Rows, pathCells(where, changes[i]))
			sections = append(sections, l.title()+": "+changes[i].Event)
		}
	}
	table := plainTable(t)
	table.Sections = sections
	c.Table(table)
}

// firstOfEach keeps the first n changes of each event, which are its largest.
func firstOfEach(changes []results.CodeChange, n int) (kept []results.CodeChange) {
	for _, same := range groupBy(changes, func(c results.CodeChange) string { return c.Event }) {
		kept = append(kept, same[:min(len(same), n)]...)
	}
	return kept
}
