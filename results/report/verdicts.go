package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// maxSentences is the most comparisons worth putting in words. Beyond it the table says more.
const maxSentences = 30

// verdicts gives a study's conclusions: its claims and findings or, if it has none, each comparison.
// Either way it tells of the changes that one figure can't describe, and of the rows without a result.
func (c *composer) verdicts(s *study) {
	items := claimsInWords(s.claims)
	if len(items)+len(s.Findings) == 0 {
		items = comparisonsInWords(s.lines)
	}
	items = slices.Concat(items, variableChanges(s.lines), failures(s.lines))
	if len(items)+len(s.Findings) > 0 {
		c.Heading(3, "Verdicts")
	}
	c.List(items...)
	for _, finding := range s.Findings {
		c.Text(finding)
	}
}

func comparisonsInWords(lines []*line) []render.Item {
	var times, penalties []render.Item
	for _, l := range lines {
		if c := l.versusBaseline(results.Time); c.HasInterval() {
			times = append(times, timeInWords(l, c))
		}
		if c := l.PenaltyChange[results.Time]; c.HasInterval() && l.Error == "" {
			penalties = append(penalties, penaltyInWords(l, c))
		}
	}
	if len(times) > maxSentences {
		return nil
	}
	return append(times, penalties...)
}

// say makes an item about the line's placement and parameters.
func (l *line) say(label string, tone render.Tone, format string, args ...any) render.Item {
	return render.Item{Label: label, Tone: tone, Text: join(": ", l.section(), fmt.Sprintf(format, args...))}
}

func timeInWords(l *line, c results.Comparison) render.Item {
	arm, baseline := l.label, l.baseline.label
	switch c.Verdict {
	case results.Lower:
		return l.say("faster", render.Good, "%s takes %s less time than %s (%s to %s).",
			arm, size(c.Ratio), baseline, size(c.High), size(c.Low))
	case results.Higher:
		return l.say("slower", render.Bad, "%s takes %s more time than %s (%s to %s).",
			arm, size(c.Ratio), baseline, size(c.Low), size(c.High))
	}
	return l.say("unclear", "", "%s and %s are not told apart; %s.", arm, baseline, ruledOut(c))
}

func penaltyInWords(l *line, c results.Comparison) render.Item {
	switch c.Verdict {
	case results.Lower:
		return l.say("smaller", render.Good, "%s shrinks the penalty against local: %s.", l.label, c)
	case results.Higher:
		return l.say("larger", render.Bad, "%s widens the penalty against local: %s.", l.label, c)
	}
	return l.say("unclear", "", "%s does not clearly change the penalty against local; %s.", l.label, ruledOut(c))
}

func ruledOut(c results.Comparison) string {
	return fmt.Sprintf("the data rule out a gain of more than %s and a loss of more than %s", size(c.Low), size(c.High))
}

// size is how far a ratio is from 1, in either direction.
func size(ratio float64) string { return figure.Change(1 + math.Abs(ratio-1))[1:] + "%" }

// variableChanges tells of the changes in time that depend on the host's state, or on a few slow rounds.
func variableChanges(lines []*line) (items []render.Item) {
	for _, l := range lines {
		switch c := l.versusBaseline(results.Time); {
		case c.Ends != nil:
			at := func(end results.End) string {
				change := results.Comparison{Ratio: end.Ratio, Low: end.Low, High: end.High, Verdict: c.Verdict}
				return fmt.Sprintf("%s where %s takes %s", change, l.baseline.label, figure.Amount(end.Baseline, results.Seconds))
			}
			items = append(items, l.say("depends", "", "the effect of %s depends on the host's state: %s, and %s.",
				l.label, at(c.Ends.Fast), at(c.Ends.Slow)))
		case c.Uneven != nil:
			slowed := l.label
			if c.Uneven.Total < c.Uneven.Typical {
				slowed = l.baseline.label
			}
			items = append(items, l.say("uneven", "", "%s is at %s%% in a typical round but %s%% in all, as %s had slow rounds.",
				l.label, figure.Change(c.Uneven.Typical), figure.Change(c.Uneven.Total), slowed))
		}
	}
	if more := len(items) - maxSentences; more > 0 {
		items = append(items[:maxSentences], render.Item{Text: fmt.Sprintf("results.json has %d more such changes.", more)})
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
