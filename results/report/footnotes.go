package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// key is what the short form keeps of the footnotes: its marks, and why a figure is missing.
func (c *composer) key(s *study) []string {
	marks := []string{s.roundsInWords()}
	if slices.ContainsFunc(s.lines, func(l *line) bool { return l.timeRatio().HasInterval() }) {
		marks = append(marks, clearMark+" marks a clear change", s.allowanceForQueries())
	}
	if slices.ContainsFunc(s.lines, func(l *line) bool { return l.metric(s.headline).Source == results.Projected }) {
		marks = append(marks, projectedMark+" is projected, not measured")
	}
	notes := []string{join(" ", append([]string{sentence(join("; ", marks...))}, c.missing(s)...)...)}
	for _, same := range groupBy(s.lines, (*line).name) {
		if arm := s.Arms[same[0].Arm]; arm.Role != "" && arm.Description != "" {
			notes = append(notes, same[0].name()+" "+sentence(arm.Description))
		}
	}
	return slices.DeleteFunc(append(notes, s.longNames()...), isEmpty)
}

// missing gives each reason for which measured rows lack their misses, or a metric that the study asks for.
// It leaves out the reasons that an earlier study of the run has given.
func (c *composer) missing(s *study) []string {
	type gap struct{ metric, reason string }
	var gaps []gap
	for _, l := range filter(s.lines, (*line).isMeasured) {
		for _, name := range append([]string{llcMisses.count}, s.Metrics...) {
			if m := l.metric(name); m.Source != "" && !m.Available() && !c.said[m.Reason] {
				gaps = append(gaps, gap{name, m.Reason})
			}
		}
	}
	return each(groupBy(gaps, func(g gap) string { return g.reason }), func(same []gap) string {
		metrics := distinct(same, func(g gap) string { return g.metric })
		return fmt.Sprintf("%s unavailable: %s", series(metrics), sentence(c.once(same[0].reason)))
	})
}

// footnotes leaves out what an earlier study of the run has said.
func (c *composer) footnotes(s *study) []string {
	return slices.DeleteFunc(append([]string{s.howToRead()}, c.eachOnce(s.footnotes())...), isEmpty)
}

// footnotes say what the figures are, and what is missing from them and why.
func (s *study) footnotes() (notes []string) {
	if s.Published != "" {
		notes = append(notes, "Published: "+s.Published)
	}
	if slices.ContainsFunc(s.lines, func(l *line) bool { return l.metric(results.SlowLoadRatio).Available() }) {
		notes = append(notes, "The slow-load ratio is the share of all timed loads that waited for memory. "+
			"It is not an LLC miss ratio.")
	}
	return slices.DeleteFunc(slices.Concat(notes, caveats(s.lines, s.shown()), pageNotes(s.lines)), isEmpty)
}

// roundsInWords reads like "10 rounds", and is empty if nothing was measured.
func (s *study) roundsInWords() string {
	counts := each(s.lines, func(l *line) int { return rounds(l.Row) })
	counts = filter(counts, func(n int) bool { return n > 0 })
	if len(counts) == 0 {
		return ""
	}
	fewest, most := slices.Min(counts), slices.Max(counts)
	return known(fewest < most, fmt.Sprintf("%d to ", fewest)) + english.Plural(most, "round", "")
}

func (s *study) howToRead() string {
	note := sentence(s.roundsInWords())
	if !slices.ContainsFunc(s.lines, func(l *line) bool { return rounds(l.Row) > 1 }) {
		return note
	}
	if compared := filter(s.lines, func(l *line) bool { return l != l.baseline }); len(compared) > 0 {
		baselines := distinct(compared, func(l *line) string { return l.baseline.label })
		if len(baselines) > 1 {
			baselines[0] = "the first arm"
		}
		note += fmt.Sprintf(" Changes are against %s, paired by round; %s marks a clear one. "+
			"Any other is unclear, but effects outside its interval are ruled out.", baselines[0], clearMark)
	}
	if allowance := s.allowanceForQueries(); allowance != "" {
		note += " The " + allowance + ": in 95% of runs, all of an arm's intervals hold together."
	}
	return note
}

// allowanceForQueries is empty unless the study compares a set of queries.
func (s *study) allowanceForQueries() string {
	isCompared := func(l *line) bool { return len(l.VersusBaseline)+len(l.VersusLocal) > 0 }
	if !slices.ContainsFunc(s.lines, (*line).isAllQueries) || !slices.ContainsFunc(s.lines, isCompared) {
		return ""
	}
	queries := len(distinct(s.lines, func(l *line) string { return l.Params[queryParam] })) - 1
	return fmt.Sprintf("intervals of single queries are widened to allow for all %d", queries)
}

// shown names the metrics that the study's tables and charts can have.
func (s *study) shown() []string {
	return slices.Concat(
		[]string{s.headline, llcMisses.ratio, llcMisses.count, slowLoads.ratio, slowLoads.count},
		s.Metrics, each(s.Charts, func(chart results.Chart) string { return chart.Metric }),
	)
}

// caveats gives each projection, reason and note once, with the metrics that it applies to.
// Of a metric that is not shown, it says only whether it is unavailable.
func caveats(lines []*line, shown []string) []string {
	type caveat struct {
		kind, metric, text string
		where              string // if other rows have the metric
	}
	var all []caveat
	for _, name := range metricNames(lines) {
		running := 1.0 // the least of any row
		hidden := !slices.Contains(shown, name)
		has := map[string]bool{} // by placement
		for _, l := range lines {
			if l.metric(name).Available() {
				has[l.Placement] = true
			}
		}
		for _, l := range lines {
			switch m := l.metric(name); {
			case m.Source != "" && !m.Available():
				where := l.Placement + known(has[l.Placement], " in part")
				all = append(all, caveat{"Unavailable", name, m.Reason, known(len(has) > 0, where)})
			case hidden:
			case m.Source == results.Projected:
				all = append(all, caveat{projectedMark + " Projected, not measured, and never part of a verdict", name, m.Note, ""})
			case m.Note != "":
				all = append(all, caveat{"Note", name, m.Note, ""})
			}
			if m := l.metric(name); m.Running > 0 {
				running = min(running, m.Running)
			}
		}
		if running < 1 && !hidden {
			text := "scaled up from as little as " + figure.Precise(running, results.Share) + " of the time"
			all = append(all, caveat{"Multiplexed", name, text, ""})
		}
	}

	var notes []string
	for _, kind := range groupBy(all, func(c caveat) string { return c.kind }) {
		for _, same := range groupBy(kind, func(c caveat) string { return c.text }) {
			lead := join(" under ", same[0].kind, join(", ", distinct(same, func(c caveat) string { return c.where })...))
			metrics := join(", ", distinct(same, func(c caveat) string { return c.metric })...)
			notes = append(notes, join(": ", lead+" ("+metrics+")", same[0].text))
		}
	}
	return notes
}

// pageNotes says where the kernel put the pages of each placement.
func pageNotes(lines []*line) []string {
	var parts []string
	for _, placed := range groupBy(lines, func(l *line) string { return l.Placement }) {
		pages, total := map[int]float64{}, 0.0
		for _, l := range placed {
			for node, count := range l.PagesByNode {
				if l.Error == "" && count > 0 {
					pages[node] += float64(count)
					total += float64(count)
				}
			}
		}
		if total > 0 {
			shares := each(slices.Sorted(maps.Keys(pages)), func(node int) string {
				return fmt.Sprintf("%s on node %d", figure.Precise(pages[node]/total, results.Share), node)
			})
			parts = append(parts, placed[0].Placement+" "+strings.Join(shares, ", "))
		}
	}
	if parts == nil {
		return nil
	}
	return []string{"Pages (kernel): " + strings.Join(parts, "; ") + "."}
}
