package profiles

import (
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

func TestScaleKeepsTheTotalOfSmallValues(t *testing.T) {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "misses"}, {Type: "cpu-clock"}}}
	calltree.SetFacts(p, "misses", calltree.Facts{Period: 3})
	calltree.SetFacts(p, "cpu-clock", calltree.Facts{Period: 1000})
	for range 1000 {
		p.Sample = append(p.Sample, &profile.Sample{Value: []int64{3, 1000}})
	}
	Scale(p, 0.01)

	var misses int64
	for _, sample := range p.Sample {
		misses += sample.Value[0]
	}
	facts := calltree.FactsOf(p)
	if misses != 30 || p.Sample[0].Value[1] != 10 || facts["misses"].Period != 1 || facts["cpu-clock"].Period != 10 {
		t.Errorf("got %d misses, the first sample %v and the facts %v", misses, p.Sample[0].Value, facts)
	}
}
