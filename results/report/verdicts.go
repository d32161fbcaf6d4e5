package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// The most changes that are worth a sentence each. Beyond that the table says more.
const (
	maxSentences      = 30
	maxShortSentences = 4
)

// verdicts gives a study's claims and findings. It also tells of the changes that one figure can't
// describe, and of the rows without a result.
func (c *composer) verdicts(s *study, findings []string) {
	items := slices.Concat(claimsInWords(s.claims, c.form), c.variableChanges(s.lines), failures(s.lines))
	if len(items)+len(findings) > 0 && c.form > short {
		c.Heading(3, "Verdicts")
	}
	c.List(items...)
	c.paragraphs(findings)
}

// prefixed says which run some items are about.
func prefixed(run string, items []render.Item) []render.Item {
	return each(items, func(item render.Item) render.Item {
		item.Text = run + ": " + item.Text
		return item
	})
}

// say makes an item about the line's placement and parameters.
func (l *line) say(label, format string, args ...any) render.Item {
	return render.Item{Label: label, Text: join(": ", l.section(), fmt.Sprintf(format, args...))}
}

// variableChanges tells of the changes in time that depend on the host's state, or on a few slow rounds.
func (c *composer) variableChanges(lines []*line) (items []render.Item) {
	for _, l := range lines {
		switch change := l.timeRatio(); {
		case change.Ends != nil:
			at := func(end results.End) string {
				there := results.Comparison{Ratio: end.Ratio, Low: end.Low, High: end.High, Verdict: change.Verdict}
				return fmt.Sprintf("%s where %s takes %s", there, l.baseline.label, figure.Amount(end.Baseline, results.Seconds))
			}
			items = append(items, l.say("depends", "the effect of %s depends on the host's state: %s, and %s.",
				l.label, at(change.Ends.Fast), at(change.Ends.Slow)))
		case change.Uneven != nil:
			slowed := l.label
			if change.Uneven.Total < change.Uneven.Typical {
				slowed = l.baseline.label
			}
			items = append(items, l.say("uneven",
				"the time of %s is at %s%% in a typical round but %s%% in all, as %s had slow rounds.",
				l.label, figure.Change(change.Uneven.Typical), figure.Change(change.Uneven.Total), slowed))
		}
	}
	most, rest := maxSentences, results.FileName
	if c.form == short {
		most, rest = maxShortSentences, "--verbose"
	}
	if more := len(items) - most; more > 1 {
		items = append(items[:most], render.Item{Text: fmt.Sprintf("%s has %d more such changes.", rest, more)})
	}
	return items
}

// failures gives each error once, with the rows that it stopped.
func failures(lines []*line) []render.Item {
	failed := filter(lines, func(l *line) bool { return l.Error != "" })
	return each(groupBy(failed, func(l *line) string { return l.Error }), func(same []*line) render.Item {
		which := same[0].title()
		if len(same) > 1 {
			placements := distinct(same, func(l *line) string { return l.Placement })
			which = fmt.Sprintf("%d rows under %s", len(same), join(", ", placements...))
		}
		reason := strings.Join(strings.Fields(same[0].Error), " ")
		return render.Item{Label: "no result", Tone: render.Bad, Text: which + ": " + reason}
	})
}
