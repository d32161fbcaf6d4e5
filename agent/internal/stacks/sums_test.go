package stacks

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

func TestFullSumsKeepLeavesAndTotals(t *testing.T) {
	counts := NewSums()
	counts.room = 10 * (rowCost + 2)
	column := counts.Column("events", "count")
	space := spaces.Space{
		{Start: 0x1000, End: 0x2000, Object: &spaces.Object{Path: "leaf"}},
		{Start: 0x2000, End: 0x3000, Object: &spaces.Object{Path: "caller"}},
	}
	stack := counts.AppendUser(nil, space, []uint64{0x1000, 0x2000})
	for range 2 {
		for pid := 1; pid <= 1000; pid++ {
			counts.Add(counts.Row(stack, Labels{PID: pid, CPUNode: 1, MemNode: NoNode}), column, 1)
		}
	}
	counts.AddLost(column, 7)

	p, warnings := counts.Profile(t.Context(), nil)
	if err := p.CheckValid(); err != nil || len(p.Sample) != 12 || len(warnings) != 1 || !strings.Contains(warnings[0], "too many") {
		t.Fatalf("%v, %q:\n%s", err, warnings, p)
	}
	sums := map[string]int64{}
	for _, sample := range p.Sample {
		names := strings.Join(sample.Label["cpu_node"], "")
		for _, location := range sample.Location {
			names += location.Line[0].Function.Name
		}
		sums[names] += sample.Value[0]
	}
	if sums["1[leaf][caller]"] != 20 || sums["1[leaf][truncated]"] != 1980 || sums["[lost]"] != 7 {
		t.Errorf("sums %v", sums)
	}
}
