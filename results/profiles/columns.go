package profiles

import (
	"fmt"
	"math"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// doubtMark follows a figure that rests on too few samples.
const doubtMark = "?"

// column is one column of Top's tables.
type column struct {
	heading string
	meaning string             // for a footnote
	events  []*calltree.Column // those that it shows as they are
	cell    func(stacks []int) (text string, doubtful bool)
}

// totalColumns returns the columns of one profile: each event, and then each ratio.
func totalColumns(counts *calltree.Counts) []column {
	var columns []column
	for _, event := range counts.Events {
		whole := event.Magnitude().Total()
		cell := func(stacks []int) (string, bool) {
			sum := event.Sum(stacks)
			if sum == 0 {
				return fmt.Sprintf("0 %6s", ""), false
			}
			return fmt.Sprintf("%s %6s", figure.Amount(sum, event.Unit), figure.Percent(sum/whole)), false
		}
		columns = append(columns, column{heading: event.Name, events: []*calltree.Column{event}, cell: cell})
	}
	for _, ratio := range counts.Ratios() {
		cell := func(stacks []int) (string, bool) {
			return ratioCell(ratio, stacks)
		}
		columns = append(columns, column{heading: ratio.Name, meaning: ratio.Meaning, cell: cell})
	}
	return columns
}

// changeColumns returns the change from base to counts in each event and ratio that both have.
func changeColumns(counts, base *calltree.Counts) []column {
	var columns []column
	for _, event := range counts.Events {
		before := base.Like(event)
		if before == nil {
			continue
		}
		cell := func(stacks []int) (string, bool) {
			delta := event.Sum(stacks) - before.Sum(stacks)
			if delta == 0 {
				return fmt.Sprintf("0 %6s", ""), false
			}
			growth, doubtful := ratioCell(calltree.ChangeOf(event, before), stacks)
			return fmt.Sprintf("%s %6s", figure.Signed(delta, event.Unit), growth), doubtful
		}
		columns = append(columns, column{heading: event.Name, events: []*calltree.Column{event, before}, cell: cell})
	}
	for _, ratio := range counts.Ratios() {
		for _, before := range base.Ratios() {
			if before.Meaning != ratio.Meaning {
				continue
			}
			cell := func(stacks []int) (string, bool) {
				from, fromDoubtful := ratioCell(before, stacks)
				to, toDoubtful := ratioCell(ratio, stacks)
				if none := ratio.Format(math.NaN()); from == none && to == none {
					return from, false
				}
				return fmt.Sprintf("%s -> %6s", from, to), fromDoubtful || toDoubtful
			}
			columns = append(columns, column{heading: ratio.Name, meaning: ratio.Meaning, cell: cell})
		}
	}
	return columns
}

func ratioCell(ratio calltree.Ratio, stacks []int) (text string, doubtful bool) {
	value, sure := ratio.Of(stacks)
	if sure || math.IsNaN(value) {
		return ratio.Format(value), false
	}
	return ratio.Format(value) + doubtMark, true
}
