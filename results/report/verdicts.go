package report

import (
	"fmt"
	"math"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// maxSentences is the most comparisons worth putting in words. Beyond it the table says more.
const maxSentences = 30

// verdicts gives a study's conclusions: its claims and findings or, if it has none, each comparison.
func (c *composer) verdicts(s *study) {
	items := claimsInWords(s.claims)
	if len(items)+len(s.Findings) == 0 {
		items = comparisonsInWords(s.lines)
	}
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

func timeInWords(l *line, c results.Comparison) render.Item {
	say := func(label string, tone render.Tone, format string, args ...any) render.Item {
		return render.Item{Label: label, Tone: tone, Text: join(": ", l.section(), fmt.Sprintf(format, args...))}
	}
	switch c.Verdict {
	case results.Lower:
		return say("faster", render.Good, "%s takes %s less time than %s (%s to %s).", l.label, size(c.Ratio), l.baseline.label, size(c.High), size(c.Low))
	case results.Higher:
		return say("slower", render.Bad, "%s takes %s more time than %s (%s to %s).", l.label, size(c.Ratio), l.baseline.label, size(c.Low), size(c.High))
	}
	return say("unclear", "", "%s and %s are not told apart; %s.", l.label, l.baseline.label, ruledOut(c))
}

func penaltyInWords(l *line, c results.Comparison) render.Item {
	item, verb, detail := render.Item{Label: "unclear"}, "does not clearly change", "; "+ruledOut(c)
	switch c.Verdict {
	case results.Lower:
		item, verb, detail = render.Item{Label: "smaller", Tone: render.Good}, "shrinks", ": "+c.String()
	case results.Higher:
		item, verb, detail = render.Item{Label: "larger", Tone: render.Bad}, "widens", ": "+c.String()
	}
	item.Text = fmt.Sprintf("%s: %s %s the penalty against local%s.", l.section(), l.label, verb, detail)
	return item
}

func ruledOut(c results.Comparison) string {
	return fmt.Sprintf("the data rule out a gain of more than %s and a loss of more than %s", size(c.Low), size(c.High))
}

// size is how far a ratio is from 1, in either direction.
func size(ratio float64) string { return figure.Change(1 + math.Abs(ratio-1))[1:] + "%" }
