package profiles

import (
	"fmt"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// Rounds gathers one arm's profiles. It keeps their sum, and of each round only
// a number for each stack and event. The zero value is empty.
type Rounds struct {
	// The sum is that of all parts. The later ones are merged into parts[0] only once they have as many
	// samples as it has. To merge at every round would take quadratic time.
	parts   []*profile.Profile
	waiting int // the samples of the later parts
	series  calltree.Series
}

// Add takes the next round's profile, which must have the events of the first. It neither keeps nor changes p.
func (r *Rounds) Add(p *profile.Profile) error {
	next := p.Copy()
	for _, sample := range next.Sample {
		// Every round has new process IDs, which would keep equal stacks apart.
		delete(sample.NumLabel, "pid")
		delete(sample.NumUnit, "pid")
	}
	if len(r.parts) > 0 {
		next.Comments = nil
		if _, err := profile.Merge([]*profile.Profile{eventsOf(r.parts[0]), eventsOf(next)}); err != nil {
			round := len(r.series.Rounds) + 1
			return fmt.Errorf("adding the profile of round %d to the earlier ones: %w", round, err)
		}
	}
	r.parts = append(r.parts, next)
	r.series.Add(p)
	r.waiting += len(next.Sample)
	if r.waiting >= len(r.parts[0].Sample) {
		r.merge()
	}
	return nil
}

func eventsOf(p *profile.Profile) *profile.Profile {
	return &profile.Profile{SampleType: p.SampleType, PeriodType: p.PeriodType}
}

func (r *Rounds) merge() {
	sum, _ := profile.Merge(r.parts) // Only a difference in events can fail it.
	r.parts, r.waiting = []*profile.Profile{sum}, 0
}

// Profile returns the sum of the rounds so far, with the first one's comments, or nil if there are none.
func (r *Rounds) Profile() *profile.Profile {
	if len(r.parts) == 0 {
		return nil
	}
	if len(r.parts) > 1 {
		r.merge()
	}
	return r.parts[0]
}
