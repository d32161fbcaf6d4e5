package report

import (
	"fmt"
	"math"

	"github.com/cacheprof/cacheprof/internal/doc"
	"github.com/cacheprof/cacheprof/internal/results/figure"
	"github.com/cacheprof/cacheprof/results"
)

// The marks that every format for people puts on figures.
const (
	projectedMark = "~"
	clearMark     = "*"
)

// sourced marks a figure if it is projected.
func sourced(number string, source results.Source) doc.Cell {
	if source == results.Projected {
		return doc.Cell{Text: projectedMark + number, Tone: doc.Projected}
	}
	return doc.Cell{Text: number}
}

func valueCell(m results.Metric) doc.Cell {
	if !m.Available() {
		return doc.Cell{}
	}
	cell := sourced(figure.Precise(m.Value, m.Unit), m.Source)
	if m.HasInterval() && m.Source != results.Projected {
		cell.Tip = fmt.Sprintf("95%% interval %s to %s, %d rounds", figure.Precise(m.Low, m.Unit), figure.Precise(m.High, m.Unit), len(m.Samples))
	}
	return cell
}

// changeCell leaves room for the mark of a clear change, so that digits line up.
func changeCell(c results.Comparison) doc.Cell {
	number := figure.Change(c.Ratio) + "%"
	switch {
	case c.Verdict == "":
		return doc.Cell{}
	case math.IsNaN(c.Ratio):
		number = "from 0"
	}
	switch {
	case c.Projected:
		return sourced(number+" ", results.Projected)
	case c.Verdict == results.Lower:
		return doc.Cell{Text: number + clearMark, Tone: doc.Lower}
	case c.Verdict == results.Higher:
		return doc.Cell{Text: number + clearMark, Tone: doc.Higher}
	}
	return doc.Cell{Text: number + " "}
}

func intervalCell(c results.Comparison) doc.Cell {
	if !c.HasInterval() {
		return doc.Cell{}
	}
	return doc.Cell{Text: figure.Change(c.Low) + " to " + figure.Change(c.High)}
}
