// Package profiles finds the functions and call paths on which a profile's events
// fall, and those on which two programs differ.
//
// [Top] prints them for single profiles. [Compare] takes a profile from each
// round of an experiment, and so can tell a change from noise.
package profiles

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// falseAlarms is the chance that a comparison of identical arms reports any change at all.
const falseAlarms = 0.05

// effort is a sample type that says only how often we sampled, and so has no change to report.
const effort = "timed-loads"

// Compare pairs the rounds of two arms in order, and returns nil if there are fewer than two pairs.
//
// Each function, path and value of a label with 1% of an event gets a paired t-test. The tests
// share the 5% of false alarms in proportion to their size (a weighted
// Bonferroni correction), so that hot code is judged almost as keenly as if it
// were alone. Sizes are summed over both arms, and so say nothing of which is larger.
func Compare(arm, baseline *Rounds) *results.CodeChanges {
	n := min(len(arm.series.Rounds), len(baseline.series.Rounds))
	if n < 2 {
		return nil
	}
	pair := calltree.Match(
		&calltree.Series{Table: arm.series.Table, Rounds: arm.series.Rounds[:n]},
		&calltree.Series{Table: baseline.series.Table, Rounds: baseline.series.Rounds[:n]})

	changes := &results.CodeChanges{Rounds: n, Notes: pair.Notes}
	var families []family
	sums, baseSums := calltree.Total(pair.Arm), calltree.Total(pair.Base)
	for _, sum := range sums.Events {
		if baseSum := baseSums.Like(sum); baseSum != nil && sum.Name != effort {
			families = append(families, newEvent(pair, sum, baseSum).families(&pair.Table, changes)...)
		}
	}
	shares := 0.0
	for _, f := range families {
		for _, p := range f.places {
			shares += p.weight / f.total
		}
		changes.Tested += len(f.places)
	}
	for _, f := range families {
		f.test(falseAlarms / shares)
	}
	return changes
}

// event is one sample type in every round of both arms.
type event struct {
	arm, baseline []*calltree.Column
	weight        *calltree.Column // the sum of them all
	total         float64          // of weight
	period        float64
	loss          calltree.Loss // in a round
}

func newEvent(pair *calltree.Pair, sum, baseSum *calltree.Column) *event {
	e := &event{
		weight: &calltree.Column{Name: sum.Name, Unit: sum.Unit, Values: map[int]float64{}},
		period: max(sum.Period, baseSum.Period),
		loss:   calltree.LossOf(sum, baseSum),
	}
	e.loss.Excess /= float64(len(pair.Arm))
	pool(e.weight, sum, nil)
	pool(e.weight, baseSum, nil)
	e.total = e.weight.Total()
	for round := range pair.Arm {
		e.arm = append(e.arm, pair.Arm[round].Like(sum))
		e.baseline = append(e.baseline, pair.Base[round].Like(sum))
	}
	return e
}

// family is the functions, the paths or the values of one label that are tested for an event.
type family struct {
	*event
	label  string
	places []*place
	// found takes the changes. Explained takes those of paths that changed mostly through longer ones.
	found, explained *[]results.CodeChange
}

func (e *event) families(table *calltree.Table, changes *results.CodeChanges) []family {
	if e.loss.TooMuch {
		return nil // The notes say so.
	}
	isLost := func(p *place) bool { return slices.Contains(p.path, calltree.Lost) }
	families := []family{
		{event: e, places: slices.DeleteFunc(functions(table, e.weight), isLost), found: &changes.Functions},
		{
			event: e, places: slices.DeleteFunc(paths(table, e.weight), isLost),
			found: &changes.Paths, explained: &changes.Callers,
		},
	}
	for _, label := range calltree.Labels {
		// A timer sample has data only if it fell at an access, so cpu-clock by data is incomplete.
		if label != calltree.DataLabel || e.weight.Name != "cpu-clock" {
			families = append(families, family{event: e, label: label, places: e.values(label), found: &changes.Labels})
		}
	}
	return families
}

// values returns the values of a label that hold enough of the event, each as a path of one name.
func (e *event) values(label string) (places []*place) {
	weights := map[string]float64{}
	for _, round := range slices.Concat(e.arm, e.baseline) {
		for key, part := range round.Parts {
			if key.Name == label {
				weights[key.Value] += part.Magnitude().Total()
			}
		}
	}
	for _, value := range slices.Sorted(maps.Keys(weights)) {
		if weight := weights[value]; weight > 0 && weight >= minShare*e.total {
			places = append(places, &place{path: []string{value}, weight: weight})
		}
	}
	return places
}

// test records what changed. A place that held all of the event would be tested at the given level.
func (f family) test(level float64) {
	values, bases := f.series(f.arm), f.series(f.baseline)
	deltas, changes := map[*place]float64{}, map[*place]results.CodeChange{}
	for i, p := range f.places {
		differences := floats.SubTo(make([]float64, len(values[i])), values[i], bases[i])
		n := float64(len(differences))
		delta, deviation := stat.MeanStdDev(differences, nil)
		// Small counts of samples can agree by chance in every round. None is finer than one sample.
		deviation = max(deviation, f.period)
		noise := distuv.StudentsT{Sigma: stat.StdErr(deviation, n), Nu: n - 1}
		if tail := level * p.weight / f.total / 2; noise.CDF(-f.loss.Least(delta)) < tail {
			margin := -noise.Quantile(tail)
			deltas[p] = delta
			changes[p] = results.CodeChange{
				Event: f.weight.Name, Unit: f.weight.Unit, Label: f.label, Path: p.path,
				Base: stat.Mean(bases[i], nil), Delta: delta,
				Low: delta - margin + min(f.loss.Excess, 0), High: delta + margin + max(f.loss.Excess, 0),
			}
		}
	}
	for _, p := range distinctChanges(f.places, deltas) {
		*f.found = append(*f.found, changes[p])
		delete(changes, p)
	}
	for _, p := range slices.Backward(f.places) {
		if change, ok := changes[p]; ok {
			*f.explained = append(*f.explained, change)
		}
	}
}

// series returns each place's value in each round.
func (f family) series(rounds []*calltree.Column) [][]float64 {
	series := make([][]float64, len(f.places))
	holders := map[int][]int{}
	for i, p := range f.places {
		series[i] = make([]float64, len(rounds))
		for _, stack := range p.stacks {
			holders[stack] = append(holders[stack], i)
		}
	}
	for round, column := range rounds {
		if f.label != "" {
			for i, p := range f.places {
				if part := column.Parts[calltree.Label{Name: f.label, Value: p.path[0]}]; part != nil {
					series[i][round] = part.Total()
				}
			}
			continue
		}
		for stack, value := range column.Values {
			for _, i := range holders[stack] {
				series[i][round] += value
			}
		}
	}
	return series
}
