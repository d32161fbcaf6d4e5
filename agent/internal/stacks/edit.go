package stacks

import (
	"slices"

	"github.com/google/pprof/profile"
)

// Graft completes stacks that were taken only up to some function. Each sample without a value in
// the first sampled columns gets the callers that its outermost function has in the heaviest
// sampled stack, so that both kinds of value meet in one frame of a flame graph.
func Graft(p *profile.Profile, sampled int) {
	type context struct {
		callers []*profile.Location
		weight  int64
	}
	root := func(s *profile.Sample) string { return functionName(s.Location[len(s.Location)-1]) }

	var partial []*profile.Sample
	best := map[string]context{}
	for _, sample := range p.Sample {
		if slices.Max(sample.Value[:sampled]) == 0 {
			partial = append(partial, sample)
			best[root(sample)] = context{}
		}
	}
	for _, sample := range p.Sample {
		for i, location := range sample.Location {
			if known, wanted := best[functionName(location)]; wanted && sample.Value[0] > known.weight {
				best[functionName(location)] = context{sample.Location[i+1:], sample.Value[0]}
			}
		}
	}
	for _, sample := range partial {
		sample.Location = append(sample.Location, best[root(sample)].callers...)
	}
}

// DropColumns removes sample types, given in ascending order, whose zeros would mislead. The last
// one always stays, since a profile needs one.
func DropColumns(p *profile.Profile, columns []int) {
	for _, column := range slices.Backward(columns) {
		if len(p.SampleType) == 1 {
			return
		}
		p.SampleType = slices.Delete(p.SampleType, column, column+1)
		for _, sample := range p.Sample {
			sample.Value = slices.Delete(sample.Value, column, column+1)
		}
	}
}
