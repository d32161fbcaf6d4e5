package profiles

import (
	"fmt"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// doubtMark follows a figure that rests on too few samples.
const doubtMark = "?"

// column is one column of a table. Its exported fields describe it in JSON.
type column struct {
	Name    string `json:"name"`
	Unit    string `json:"unit,omitempty"`
	Source  string `json:"source,omitempty"`  // set unless the figures were counted
	Meaning string `json:"meaning,omitempty"` // for a footnote

	events []*calltree.Column // those that it shows as they are
	cell   func(stacks []int) cell
}

// cell is a column's figure for one row. A number that does not exist is nil.
type cell struct {
	Value    *float64 `json:"value"`
	Share    *float64 `json:"share,omitempty"` // of the whole profile
	Base     *float64 `json:"base,omitempty"`
	Doubtful bool     `json:"doubtful,omitempty"`

	text string
}

// counted reports whether any column has a value on the stacks.
func counted(columns []column, stacks []int) bool {
	return slices.ContainsFunc(columns, func(c column) bool {
		return slices.ContainsFunc(c.events, func(event *calltree.Column) bool { return event.Sum(stacks) != 0 })
	})
}

// eventColumns returns a column for each event, with its share of the whole profile, of which counts may be a part.
func eventColumns(counts, whole *calltree.Counts) []column {
	var columns []column
	for i, event := range counts.Events {
		total := whole.Events[i].Whole
		columns = append(columns, eventColumn(event, func(stacks []int) cell {
			sum := event.Sum(stacks)
			if sum == 0 {
				return cell{Value: &sum, Share: &sum, text: amountAndShare("0", "")}
			}
			share := math.Abs(sum) / total // As in pprof, only the amount has a sign.
			text := amountAndShare(figure.Amount(sum, event.Unit), figure.Percent(share))
			return cell{Value: &sum, Share: &share, text: text}
		}))
	}
	return columns
}

func ratioColumns(counts *calltree.Counts) []column {
	var columns []column
	for _, ratio := range counts.Ratios() {
		columns = append(columns, ratioColumn(ratio, func(stacks []int) cell { return ratioCell(ratio, stacks) }))
	}
	return columns
}

// changeColumns returns the change from base to counts in each event and ratio that both have.
func changeColumns(counts, base *calltree.Counts) []column {
	var columns []column
	for _, event := range counts.Events {
		if before := base.Like(event); before != nil {
			c := eventColumn(event, func(stacks []int) cell { return eventChange(event, before, stacks) })
			c.events = append(c.events, before)
			columns = append(columns, c)
		}
	}
	for _, ratio := range counts.Ratios() {
		for _, before := range base.Ratios() {
			if before.Meaning == ratio.Meaning {
				change := func(stacks []int) cell { return ratioChange(ratio, before, stacks) }
				columns = append(columns, ratioColumn(ratio, change))
			}
		}
	}
	return columns
}

func eventColumn(event *calltree.Column, cell func([]int) cell) column {
	c := column{Name: event.Name, Unit: event.Unit, events: []*calltree.Column{event}, cell: cell}
	if event.Name == MemoryWait {
		c.Source = "inferred"
		c.Meaning = "the part of cpu-clock at accesses that the core's own caches can't have served"
	}
	return c
}

func ratioColumn(ratio calltree.Ratio, cell func([]int) cell) column {
	c := column{Name: ratio.Name, Meaning: ratio.Meaning, cell: cell}
	if ratio.Kind == calltree.Proportion {
		c.Unit = results.Share
	}
	if ratio.Over.Name == MemoryWait {
		c.Source = "inferred"
	}
	return c
}

func eventChange(event, before *calltree.Column, stacks []int) cell {
	to, from := event.Sum(stacks), before.Sum(stacks)
	if to == from {
		return cell{Value: &to, Base: &from, text: amountAndShare("0", "")}
	}
	growth := ratioCell(calltree.ChangeOf(event, before), stacks)
	text := amountAndShare(figure.Signed(to-from, event.Unit), growth.text)
	return cell{Value: &to, Base: &from, Doubtful: growth.Doubtful, text: text}
}

func ratioChange(ratio, before calltree.Ratio, stacks []int) cell {
	to, from := ratioCell(ratio, stacks), ratioCell(before, stacks)
	if none := ratio.Format(math.NaN()); from.text == none && to.text == none {
		return to
	}
	text := fmt.Sprintf("%s -> %6s", from.text, to.text)
	return cell{Value: to.Value, Base: from.Value, Doubtful: from.Doubtful || to.Doubtful, text: text}
}

func ratioCell(ratio calltree.Ratio, stacks []int) cell {
	value, sure := ratio.Of(stacks)
	c := cell{text: ratio.Format(value)}
	if math.IsNaN(value) {
		return c
	}
	if !math.IsInf(value, 0) {
		c.Value = &value
	}
	if !sure {
		c.Doubtful = true
		c.text += doubtMark
	}
	return c
}

// amountAndShare puts two figures in one cell, so that each lines up with those above it.
func amountAndShare(amount, share string) string { return fmt.Sprintf("%s %6s", amount, share) }
