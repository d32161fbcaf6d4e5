package figure

import (
	"math"

	"github.com/jedib0t/go-pretty/v6/text"
)

// The names of units are those of results files and those of pprof.
const share = "ratio"

var perSecond = map[string]float64{
	"ns": 1e9, "nanoseconds": 1e9, "microseconds": 1e6, "milliseconds": 1e3, "s": 1, "seconds": 1,
}

// Step is a multiple of a unit.
type Step struct {
	Size   float64 `json:"size"`
	Suffix string  `json:"suffix"`
}

// Hundredths is the step of shares and changes.
var Hundredths = Step{0.01, "%"}

// Steps returns the multiples in which a unit is written, smallest first.
func Steps(unit string) []Step {
	const longestUnit = 12
	switch second := perSecond[unit]; {
	case second > 0:
		return []Step{{second / 1e9, " ns"}, {second / 1e6, " us"}, {second / 1e3, " ms"}, {second, " s"}}
	case unit == share:
		return []Step{Hundredths}
	case unit == "bytes":
		return []Step{{1, " B"}, {1 << 10, " KiB"}, {1 << 20, " MiB"}, {1 << 30, " GiB"}, {1 << 40, " TiB"}}
	case unit == "count" || unit == "":
		unit = ""
	default:
		unit = " " + text.Trim(unit, longestUnit)
	}
	return []Step{{1, unit}, {1e3, "k" + unit}, {1e6, "M" + unit}, {1e9, "G" + unit}, {1e12, "T" + unit}}
}

// StepFor picks the multiple of unit in which value reads best with that many digits.
func StepFor(value float64, unit string, digits int) Step {
	steps := Steps(unit)
	step := steps[0]
	for _, larger := range steps {
		// What would round to 1000 belongs to the next step.
		if math.Abs(value) >= larger.Size*(1-0.5*math.Pow10(-digits)) {
			step = larger
		}
	}
	return step
}
