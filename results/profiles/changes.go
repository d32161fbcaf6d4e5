// Package profiles finds the functions and call paths on which a profile's events
// fall, and those on which two programs differ.
//
// [Top] prints them for single profiles. [Compare] takes a profile from each
// round of an experiment, and so can tell a change from noise.
package profiles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// falseAlarms is the chance that a comparison of identical arms reports any change at all.
const falseAlarms = 0.05

// Compare pairs the rounds of two arms in order, and returns nil if there are fewer than two pairs.
//
// Each function and path with 1% of an event gets a paired t-test. The tests
// share the 5% of false alarms in proportion to their size (a weighted
// Bonferroni correction), so that hot code is judged almost as keenly as if it
// were alone. Sizes are summed over both arms, and so say nothing of which is larger.
func Compare(arm, baseline *Rounds) *results.CodeChanges {
	n := min(len(arm.rounds), len(baseline.rounds))
	if n < 2 {
		return nil
	}
	var joint calltree.Table
	ours := side{arm.rounds[:n], joint.Import(&arm.table)}
	theirs := side{baseline.rounds[:n], joint.Import(&baseline.table)}

	changes := &results.CodeChanges{Rounds: n}
	var families []family
	shares := 0.0
	for _, event := range ours.rounds[0].Events {
		if theirs.rounds[0].Like(event) == nil {
			continue
		}
		weight := &calltree.Column{Values: map[int]float64{}}
		period := max(ours.pool(weight, event), theirs.pool(weight, event))
		for _, f := range []family{
			{event, period, weight.Total(), functions(&joint, weight), &changes.Functions},
			{event, period, weight.Total(), paths(&joint, weight), &changes.Paths},
		} {
			for _, p := range f.places {
				shares += p.weight / f.total
			}
			changes.Tested += len(f.places)
			families = append(families, f)
		}
	}
	for _, f := range families {
		f.test(ours, theirs, falseAlarms/shares)
	}
	return changes
}

// family is the functions, or the paths, that are tested for one event.
type family struct {
	event  *calltree.Column
	period float64
	total  float64
	places []*place
	found  *[]results.CodeChange
}

// test appends what changed to found. A place that held all of the event would be tested at the given level.
func (f family) test(arm, baseline side, level float64) {
	values, bases := arm.series(f), baseline.series(f)
	deltas, changes := map[*place]float64{}, map[*place]results.CodeChange{}
	for i, p := range f.places {
		differences := slices.Clone(values[i])
		for round, base := range bases[i] {
			differences[round] -= base
		}
		n := float64(len(differences))
		delta, deviation := stat.MeanStdDev(differences, nil)
		// Small counts of samples can agree by chance in every round. None is finer than one sample.
		deviation = max(deviation, f.period)
		noise := distuv.StudentsT{Sigma: stat.StdErr(deviation, n), Nu: n - 1}
		if tail := level * p.weight / f.total / 2; noise.CDF(-math.Abs(delta)) < tail {
			margin := -noise.Quantile(tail)
			deltas[p] = delta
			changes[p] = results.CodeChange{
				Event: f.event.Name, Unit: f.event.Unit, Path: p.path,
				Base: stat.Mean(bases[i], nil), Delta: delta, Low: delta - margin, High: delta + margin,
			}
		}
	}
	for _, p := range culprits(f.places, deltas) {
		*f.found = append(*f.found, changes[p])
	}
}

// side is an arm's rounds, with the index that each of its stacks has in the table of both arms.
type side struct {
	rounds []*calltree.Counts
	joint  []int
}

// pool adds every round of an event to weight, and returns its mean period.
func (s side) pool(weight, event *calltree.Column) (period float64) {
	for _, round := range s.rounds {
		pool(weight, round.Like(event), s.joint)
		period += round.Like(event).Period / float64(len(s.rounds))
	}
	return period
}

// series returns each place's value in each round.
func (s side) series(f family) [][]float64 {
	series := make([][]float64, len(f.places))
	holders := map[int][]int{}
	for i, p := range f.places {
		series[i] = make([]float64, len(s.rounds))
		for _, stack := range p.stacks {
			holders[stack] = append(holders[stack], i)
		}
	}
	for round, counts := range s.rounds {
		for stack, value := range counts.Like(f.event).Values {
			for _, i := range holders[s.joint[stack]] {
				series[i][round] += value
			}
		}
	}
	return series
}
