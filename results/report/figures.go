package report

import (
	"fmt"
	"math"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// The marks that every format for people puts on figures.
const (
	projectedMark = "~"
	clearMark     = "*"
)

// sourced marks a figure if it is projected.
func sourced(number string, source results.Source) render.Cell {
	if source == results.Projected {
		return render.Cell{Text: projectedMark + number, Tone: render.Projected}
	}
	return render.Cell{Text: number}
}

func valueCell(m results.Metric) render.Cell {
	if !m.Available() {
		return render.Cell{}
	}
	cell := sourced(figure.Precise(m.Value, m.Unit), m.Source)
	if m.HasInterval() && m.Source != results.Projected {
		cell.Tip = fmt.Sprintf("95%% interval %s to %s, %d rounds",
			figure.Precise(m.Low, m.Unit), figure.Precise(m.High, m.Unit), len(m.Samples))
	}
	return cell
}

// changeCell leaves room for the mark of a clear change, so that digits line up.
func changeCell(c results.Comparison) render.Cell {
	number := figure.Change(c.Ratio) + "%"
	switch {
	case c.Verdict == "":
		return render.Cell{}
	case math.IsNaN(c.Ratio):
		number = "from 0"
	}
	switch {
	case c.Projected:
		return sourced(number+" ", results.Projected)
	case c.Verdict == results.Lower:
		return render.Cell{Text: number + clearMark, Tone: render.Lower}
	case c.Verdict == results.Higher:
		return render.Cell{Text: number + clearMark, Tone: render.Higher}
	}
	return render.Cell{Text: number + " "}
}

func intervalCell(c results.Comparison) render.Cell {
	if !c.HasInterval() {
		return render.Cell{}
	}
	return render.Cell{Text: figure.Change(c.Low) + " to " + figure.Change(c.High)}
}
