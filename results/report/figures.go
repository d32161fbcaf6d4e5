package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report/internal/doc"
)

// The marks that every format for people puts on figures.
const (
	projectedMark = "~"
	clearMark     = "*"
)

// A scale is a multiple of a unit.
type scale struct {
	size   float64
	suffix string
}

var (
	timeScales  = []scale{{1, " s"}, {1e-3, " ms"}, {1e-6, " us"}, {1e-9, " ns"}}
	countScales = []scale{{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}, {1, ""}}
)

// scaleFor picks the multiple of unit in which value reads best.
func scaleFor(value float64, unit string) scale {
	pick := func(scales []scale, value float64) scale {
		for _, s := range scales {
			if math.Abs(value) >= s.size*0.99995 { // what rounds up to 1000 moves up
				return s
			}
		}
		return scales[len(scales)-1]
	}
	switch unit {
	case results.Share:
		return scale{0.01, "%"}
	case results.Seconds:
		return pick(timeScales, value)
	case results.Nanoseconds:
		s := pick(timeScales, value/1e9)
		return scale{s.size * 1e9, s.suffix}
	}
	s := pick(countScales, value)
	if unit != "" {
		const longestUnit = 10
		s.suffix += " " + text.Trim(unit, longestUnit)
	}
	return s
}

// amount writes a value with its unit, to a precision that shows a change of 0.1%.
func amount(value float64, unit string) string {
	s := scaleFor(value, unit)
	switch {
	case unit == results.Share && value >= 0.001 && value < 0.01:
		return fmt.Sprintf("%.2f%%", 100*value)
	case unit == results.Share:
		return significant(value/s.size, 3) + s.suffix
	case s.size == 1 && unit == "" && value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return significant(value/s.size, 4) + s.suffix
}

// significant keeps trailing zeros, and never rounds a small value to 0.
func significant(x float64, digits int) string {
	size := math.Abs(x)
	switch {
	case size == 0:
		return "0"
	case size < 1e-4 || size >= 1e6:
		return strconv.FormatFloat(x, 'g', 2, 64)
	case size < 0.1:
		digits = 2
	case size < 1:
		digits = 3
	}
	return strconv.FormatFloat(x, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

// percent writes a ratio as a signed change, without the percent sign.
func percent(ratio float64) string {
	change := 100 * (ratio - 1)
	switch size := math.Abs(change); {
	case size >= 1e6:
		return fmt.Sprintf("%+.0e", change)
	case size >= 100:
		return fmt.Sprintf("%+.0f", change)
	case size >= 0.005 && size < 0.05:
		return fmt.Sprintf("%+.2f", change) // the end of an interval that only just excludes 0
	}
	return fmt.Sprintf("%+.1f", change)
}

// sourced marks a figure if it is projected.
func sourced(figure string, source results.Source) doc.Cell {
	if source == results.Projected {
		return doc.Cell{Text: projectedMark + figure, Tone: doc.Projected}
	}
	return doc.Cell{Text: figure}
}

func valueCell(m results.Metric) doc.Cell {
	if !m.Available() {
		return doc.Cell{}
	}
	cell := sourced(amount(m.Value, m.Unit), m.Source)
	if m.HasInterval() && m.Source != results.Projected {
		cell.Tip = fmt.Sprintf("95%% interval %s to %s, %d rounds", amount(m.Low, m.Unit), amount(m.High, m.Unit), len(m.Samples))
	}
	return cell
}

// changeCell leaves room for the mark of a clear change, so that digits line up.
func changeCell(c results.Comparison) doc.Cell {
	figure := percent(c.Ratio) + "%"
	switch {
	case c.Verdict == "":
		return doc.Cell{}
	case math.IsNaN(c.Ratio):
		figure = "from 0"
	}
	switch {
	case c.Projected:
		return sourced(figure+" ", results.Projected)
	case c.Verdict == results.Lower:
		return doc.Cell{Text: figure + clearMark, Tone: doc.Lower}
	case c.Verdict == results.Higher:
		return doc.Cell{Text: figure + clearMark, Tone: doc.Higher}
	}
	return doc.Cell{Text: figure + " "}
}

func intervalCell(c results.Comparison) doc.Cell {
	if !c.HasInterval() {
		return doc.Cell{}
	}
	return doc.Cell{Text: percent(c.Low) + " to " + percent(c.High)}
}
