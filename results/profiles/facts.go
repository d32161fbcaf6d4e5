package profiles

import (
	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// Facts is what a profile knows about one of its sample types, such as the sampling period.
type Facts = calltree.Facts

// SetFacts stores the facts of a sample type in p, in place of any that it had.
// They are kept among the comments, so call it after assigning to p.Comments.
func SetFacts(p *profile.Profile, sampleType string, facts Facts) {
	calltree.SetFacts(p, sampleType, facts)
}

// FactsOf returns the facts that p stores, by sample type.
func FactsOf(p *profile.Profile) map[string]Facts { return calltree.FactsOf(p) }
