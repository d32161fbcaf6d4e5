package calltree

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestRatios(t *testing.T) {
	single := func(events string, values ...int64) *profile.Profile {
		return testbed.Profile(events, testbed.Stacks{"main": values})
	}
	fewSamples := single("cycles instructions", 1000, 2500)
	SetFacts(fewSamples, "cycles", Facts{Period: 500})
	SetFacts(fewSamples, "instructions", Facts{Period: 500})
	labelled := testbed.Profile("page-faults", testbed.Stacks{"a": {10}, "b": {30}, "c": {1000}})
	labelled.Sample[0].Label = map[string][]string{"cpu_node": {"0"}, "mem_node": {"1"}}
	labelled.Sample[1].Label = map[string][]string{"cpu_node": {"1"}, "mem_node": {"1"}}
	labelled.Sample[2].Label = map[string][]string{"cpu_node": {"0"}}

	for _, c := range []struct {
		profile *profile.Profile
		want    string
	}{
		{single("LLC-loads LLC-load-misses", 200, 50), "llc-miss-ratio 25.0% true"},
		{single("LLC-loads LLC-load-misses", 200, 250), "llc-miss-ratio 100.0% true"},
		{single("LLC-loads LLC-load-misses", 0, 0), ""},
		{single("LLC-loads LLC-load-misses", 200, -50), ""},
		{single("timed-loads slow-loads", 500, 0), "slow-load-ratio 0.0% true"},
		{single("timed-loads slow-loads", 5, 4), "slow-load-ratio 80.0% false"},
		{single("local-dram-loads remote-dram-loads", 30, 90), "remote-share 75.0% true"},
		{single("remote-dram-loads", 90), ""},
		{labelled, "remote-share 25.0% true"},
		{single("cycles:u instructions:u", 1000, 2500), "ipc 2.50 true"},
		{single("cycles:k instructions:u", 1000, 2500), ""},
		{single("timed-loads slow-loads", 100_000, 38), "slow-load-ratio 0.038% true"},
		{single("cycles instructions", 100_000, 420), "ipc 0.0042 true"},
		{single("cycles instructions cpu-clock memory-wait", 50, 50, 200, 50), "memory-bound 25.0% true, ipc 1.00 true"},
		{single("cpu-clock memory-wait LLC-loads LLC-load-misses", 200, 0, 50, 5), "llc-miss-ratio 10.0% true, memory-bound 0.0% true"},
		{fewSamples, "ipc 2.50 false"},
	} {
		var table Table
		var got []string
		for _, ratio := range table.Add(c.profile).Ratios() {
			value, sure := ratio.Of(table.Root(false).Stacks)
			got = append(got, fmt.Sprint(ratio.Name, " ", ratio.Format(value), " ", sure))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("got %q, want %q, from\n%v", got, c.want, c.profile)
		}
	}
}

func TestChangeAllowsForSampling(t *testing.T) {
	for _, c := range []struct {
		event       string
		base, value int64
		want        bool
	}{
		{"cpu/nanoseconds", 100e6, 200e6, false}, // 10 samples against 20
		{"cpu/nanoseconds", 1000e6, 2000e6, true},
		{"calls", 10, 11, true},
	} {
		var table Table
		column := func(value int64) *Column {
			p := testbed.Profile(c.event, testbed.Stacks{"main": {value}})
			p.PeriodType, p.Period = &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, 10e6
			return table.Add(p).Events[0]
		}
		if _, sure := ChangeOf(column(c.value), column(c.base)).Of([]int{0}); sure != c.want {
			t.Errorf("%+v: got %v", c, sure)
		}
	}
}
