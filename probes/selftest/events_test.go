package selftest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// No machine that runs the tests need have a PMU, so these are the counters of imaginary ones.
func TestVerdicts(t *testing.T) {
	w := newWorkloads(-1, []int64{32 << 10, 1 << 20, 32 << 20})
	type rates map[string]float64
	const l2, l3, local, remote = "load from L2", "load from L3", "load from local DRAM", "load from remote DRAM"
	for _, test := range []struct {
		name, event string
		rates       rates
		oneNode     bool
		want        host.Status
		detail      string
	}{
		{"right", "LLC-loads", rates{l3: 0.9, local: 1}, false, host.OK, "0.90 per load from L3"},
		{"hits alone, as on POWER", "LLC-loads", rates{l3: 1}, false, host.Fail, "0.00 per load from local DRAM"},
		{"L1 misses, as on Arm", "LLC-load-misses", rates{l2: 1, l3: 1, local: 1}, false, host.Fail, l2},
		{"L2 misses, as on Zen", "LLC-load-misses", rates{l3: 1, local: 1}, false, host.Fail, l3},
		{"stores too", "LLC-load-misses", rates{local: 1, "store to DRAM": 1}, false, host.Warn, "also 1.00 per store"},
		{"prefetches too", "LLC-loads", rates{l3: 1, local: 1, "prefetch": 1}, false, host.Warn, "also 1.00 per prefetch"},
		{"any DRAM", "local-dram-loads", rates{local: 1, remote: 1}, false, host.Fail, remote},
		{"right", "remote-dram-loads", rates{remote: 1}, false, host.OK, remote},
		{"a zero that proves nothing", "remote-dram-loads", nil, true, host.Skip, "nothing here can cause it"},
	} {
		var current string
		expectations := w.expectations(test.event)
		for i, c := range expectations {
			expectations[i].run = func(measure measurer) (float64, error) {
				if current = c.unit; test.oneNode && current == remote {
					return 0, numa.ErrUnavailable
				}
				measure(func() {})
				return 1000, nil
			}
		}
		got := judge(expectations, func(func()) (float64, error) { return 1000 * test.rates[current], nil })
		if got.Status != test.want || !strings.Contains(got.Detail, test.detail) {
			t.Errorf("%s, %s: got %+v", test.event, test.name, got)
		}
	}
}

func TestEveryPortableEventHasWorkThatRuns(t *testing.T) {
	w := newWorkloads(-1, []int64{32 << 10, 256 << 10, 8 << 20})
	ran := map[string]bool{}
	for _, e := range events.Portable() {
		expectations := w.expectations(e.Name)
		if !slices.ContainsFunc(expectations, func(c expectation) bool { return c.low > 0 }) {
			t.Errorf("no work causes %s", e.Name)
		}
		for _, c := range expectations {
			if ran[c.unit] {
				continue
			}
			ran[c.unit] = true
			if units, err := c.run(func(do func()) { do() }); !errors.Is(err, numa.ErrUnavailable) && (err != nil || units <= 0) {
				t.Errorf("%s: %g units, %v", c.unit, units, err)
			}
		}
	}
}

func TestChasesFitOneLevel(t *testing.T) {
	for want, caches := range map[string][]int64{
		"[{L1 16384}]":                          nil,
		"[{L1 16384} {L2 196608} {L3 8388608}]": {48 << 10, 2 << 20, 105 << 20},
		"[{L1 16384} {L2 131072}]":              {32 << 10, 2 << 20, 6 << 20},
	} {
		if got := fmt.Sprint(newWorkloads(-1, caches).levels); got != want {
			t.Errorf("caches of %v: got %s, want %s", caches, got, want)
		}
	}
}
