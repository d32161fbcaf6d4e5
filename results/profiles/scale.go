package profiles

import (
	"math"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// Scale multiplies a profile's values, periods and duration, as when a recording of many runs is to stand for one.
// What rounding takes from one sample goes to the next, so many small values keep their total.
func Scale(p *profile.Profile, factor float64) {
	carried := make([]float64, len(p.SampleType))
	for _, sample := range p.Sample {
		for i, value := range sample.Value {
			if value != 0 {
				exact := float64(value)*factor + carried[i]
				sample.Value[i] = int64(math.Floor(exact + 0.5))
				carried[i] = exact - float64(sample.Value[i])
			}
		}
	}
	// A period of 0 would mean that it is unknown.
	scalePeriod := func(period int64) int64 { return int64(math.Ceil(float64(period) * factor)) }
	facts := calltree.FactsOf(p)
	for _, sampleType := range p.SampleType {
		if f, ok := facts[sampleType.Type]; ok {
			f.Period = scalePeriod(f.Period)
			calltree.SetFacts(p, sampleType.Type, f)
		}
	}
	p.Period = scalePeriod(p.Period)
	p.DurationNanos = int64(float64(p.DurationNanos) * factor)
}

// Mean returns the profile of an average round. There must have been one.
func (r *Rounds) Mean() *profile.Profile {
	mean := r.Profile().Copy()
	Scale(mean, 1/float64(len(r.series.Rounds)))
	return mean
}

// Per restates changes for one unit of work, of which each round's profile held a number. They may be nil.
func Per(changes *results.CodeChanges, unit string, number int) {
	if changes == nil {
		return
	}
	changes.Per = unit
	for _, list := range [][]results.CodeChange{changes.Functions, changes.Paths, changes.Callers, changes.Labels} {
		for i := range list {
			c := &list[i]
			for _, value := range []*float64{&c.Base, &c.Delta, &c.Low, &c.High} {
				*value /= float64(number)
			}
		}
	}
}
