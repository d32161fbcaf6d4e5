package stacks

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Step is a multiple of a unit.
type Step struct {
	Size   float64 `json:"size"`
	Suffix string  `json:"suffix"`
}

// Steps returns the multiples in which a pprof unit is written, smallest first.
func Steps(unit string) []Step {
	perSecond, isTime := map[string]float64{"nanoseconds": 1e9, "microseconds": 1e6, "milliseconds": 1e3, "seconds": 1}[unit]
	switch {
	case isTime:
		return []Step{{perSecond / 1e9, " ns"}, {perSecond / 1e6, " us"}, {perSecond / 1e3, " ms"}, {perSecond, " s"}}
	case unit == "bytes":
		return []Step{{1, " B"}, {1 << 10, " KiB"}, {1 << 20, " MiB"}, {1 << 30, " GiB"}, {1 << 40, " TiB"}}
	case unit == "count" || unit == "":
		unit = ""
	default:
		unit = " " + unit
	}
	return []Step{{1, unit}, {1e3, "k" + unit}, {1e6, "M" + unit}, {1e9, "G" + unit}, {1e12, "T" + unit}}
}

// Amount writes a value to three significant digits.
func Amount(value float64, unit string) string {
	if value == 0 {
		return "0"
	}
	steps := Steps(unit)
	step := steps[0]
	for _, larger := range steps {
		if math.Abs(value) >= larger.Size*0.9995 { // What would round to 1000 belongs to the next step.
			step = larger
		}
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value/step.Size), 64) // It reads whatever %g writes.
	return strconv.FormatFloat(rounded, 'f', -1, 64) + step.Suffix
}

// Signed is Amount with a sign.
func Signed(value float64, unit string) string {
	if value > 0 {
		return "+" + Amount(value, unit)
	}
	return Amount(value, unit)
}

// Percent writes a share of a whole.
func Percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// Growth writes a change as a share of its base.
func Growth(share float64) string {
	switch {
	case math.IsInf(share, 0):
		return "new"
	case math.Abs(share) < 0.1:
		return fmt.Sprintf("%+.1f%%", 100*share)
	}
	return fmt.Sprintf("%+.0f%%", 100*share)
}

// Abbreviate writes the end of a call path.
func Abbreviate(path []string) string {
	const shown = 5
	if len(path) > shown {
		path = append([]string{"..."}, path[len(path)-shown:]...)
	}
	return strings.Join(path, " > ")
}
