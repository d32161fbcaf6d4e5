package profiles

import (
	"fmt"
	"math"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// doubt follows a figure that rests on too few samples.
const doubt = "?"

// column is one column of Top's tables.
type column struct {
	heading string
	meaning string             // for a footnote
	events  []*calltree.Column // those that it shows as they are
	cell    func(stacks []int) (text string, doubtful bool)
}

// levelColumns describes one profile.
func levelColumns(counts *calltree.Counts) []column {
	var columns []column
	for _, event := range counts.Events {
		whole := event.Magnitude().Total()
		columns = append(columns, column{heading: event.Name, events: []*calltree.Column{event}, cell: func(own []int) (string, bool) {
			sum := event.Sum(own)
			if sum == 0 {
				return fmt.Sprintf("0 %6s", ""), false
			}
			return fmt.Sprintf("%s %6s", figure.Amount(sum, event.Unit), figure.Percent(sum/whole)), false
		}})
	}
	for _, ratio := range counts.Ratios() {
		columns = append(columns, column{heading: ratio.Name, meaning: ratio.Meaning, cell: func(own []int) (string, bool) {
			return ratioCell(ratio, own)
		}})
	}
	return columns
}

// changeColumns describes the way from base to counts, in what both have.
func changeColumns(counts, base *calltree.Counts) []column {
	var columns []column
	for _, event := range counts.Events {
		before := base.Like(event)
		if before == nil {
			continue
		}
		columns = append(columns, column{heading: event.Name, events: []*calltree.Column{event, before}, cell: func(own []int) (string, bool) {
			delta := event.Sum(own) - before.Sum(own)
			if delta == 0 {
				return fmt.Sprintf("0 %6s", ""), false
			}
			growth, doubtful := ratioCell(calltree.ChangeOf(event, before), own)
			return fmt.Sprintf("%s %6s", figure.Signed(delta, event.Unit), growth), doubtful
		}})
	}
	for _, ratio := range counts.Ratios() {
		for _, before := range base.Ratios() {
			if before.Meaning != ratio.Meaning {
				continue
			}
			columns = append(columns, column{heading: ratio.Name, meaning: ratio.Meaning, cell: func(own []int) (string, bool) {
				from, fromDoubtful := ratioCell(before, own)
				to, toDoubtful := ratioCell(ratio, own)
				if none := ratio.Format(math.NaN()); from == none && to == none {
					return from, false
				}
				return fmt.Sprintf("%s -> %6s", from, to), fromDoubtful || toDoubtful
			}})
		}
	}
	return columns
}

func ratioCell(ratio calltree.Ratio, own []int) (text string, doubtful bool) {
	value, sure := ratio.Of(own)
	if sure || math.IsNaN(value) {
		return ratio.Format(value), false
	}
	return ratio.Format(value) + doubt, true
}
