package profiles

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func TestFinding(t *testing.T) {
	sample := func(function string, clock, wait int64, labels ...string) *profile.Sample {
		leaf := &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: function}}}}
		s := &profile.Sample{Location: []*profile.Location{leaf}, Value: []int64{clock, wait}, Label: map[string][]string{}}
		for i := 0; i < len(labels); i += 2 {
			s.Label[labels[i]] = labels[i+1 : i+2]
		}
		return s
	}
	counter := func(field string) *profile.Sample {
		return sample("count", 100, 100, LabelData, "stats", LabelSharing, "false", LabelCacheLine, "stats+0x0", LabelField, field)
	}
	for name, c := range map[string]struct {
		samples []*profile.Sample
		decoded float64
		want    string
	}{
		"waits": {
			[]*profile.Sample{sample("chase", 800, 500, LabelData, "[heap]"), counter("stats.b"), counter("stats.a")}, 1,
			"70.0% of the CPU time waited for memory (inferred), led by chase (50.0%), count (20.0%).\n" +
				"It waited for the data in [heap] (50.0%), stats (20.0%).\n" +
				"20.0% went to false sharing of the cache line stats+0x0, at stats.a, stats.b.",
		},
		"none": {
			[]*profile.Sample{sample("add", 1000, 0)}, 1,
			"Under 1% of the CPU time was user code waiting for memory (inferred).",
		},
		"too few samples":            {[]*profile.Sample{sample("add", 3, 0)}, 1, ""},
		"code that can't be decoded": {[]*profile.Sample{sample("[anon]", 1000, 0)}, 0.1, ""},
	} {
		p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu-clock"}, {Type: MemoryWait}}, Sample: c.samples}
		SetFacts(p, MemoryWait, Facts{Period: 1, Decoded: c.decoded})
		if got := strings.Join(Finding(p), "\n"); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
