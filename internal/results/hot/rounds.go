package hot

import (
	"fmt"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/results/stacks"
)

// Rounds gathers one arm's profiles. It keeps their sum, and of each round only
// a number for each stack and event. The zero value is empty.
type Rounds struct {
	sum    *profile.Profile
	table  stacks.Table
	rounds []*stacks.Counts
}

// Add takes the next round's profile, which must have the events of the first. It neither keeps nor changes p.
func (r *Rounds) Add(p *profile.Profile) error {
	next := p.Copy()
	for _, sample := range next.Sample {
		// Every round has new process IDs, which would keep equal stacks apart.
		delete(sample.NumLabel, "pid")
		delete(sample.NumUnit, "pid")
	}
	parts := []*profile.Profile{next}
	if r.sum != nil {
		next.Comments = nil
		parts = []*profile.Profile{r.sum, next}
	}
	sum, err := profile.Merge(parts)
	if err != nil {
		return fmt.Errorf("adding the profile of round %d to the earlier ones: %w", len(r.rounds)+1, err)
	}
	r.sum = sum
	r.rounds = append(r.rounds, r.table.Add(p))
	return nil
}

// Profile returns the sum of the rounds so far, with the first one's comments, or nil if there are none.
func (r *Rounds) Profile() *profile.Profile { return r.sum }
