package experiment

import (
	"slices"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/results"
)

func TestDerivedMetrics(t *testing.T) {
	count := func(event string, value, running float64) events.Count {
		return events.Count{Event: event, Hardware: true, Value: value, Running: running}
	}
	first := Sample{Elapsed: time.Second, Tuples: 1e8, Counts: []events.Count{
		count("cycles", 400, 1), count("instructions", 800, 1), count("LLC-loads", 80, 0.6), count("LLC-load-misses", 20, 0.6),
		count("local-dram-loads", 15, 1), count("remote-dram-loads", 5, 1),
	}}
	second := first
	second.Counts = slices.Clone(first.Counts)
	second.Counts[0] = events.Count{Event: "cycles", Hardware: true, Unavailable: "never scheduled"}
	second.Counts[3], second.Counts[5] = count("LLC-load-misses", 40, 0.5), count("remote-dram-loads", 0, 1)

	got := metrics([]Sample{first, second})
	for name, want := range map[string][]float64{
		results.NsPerTuple: {10, 10}, results.LLCMissRatio: {0.25, 0.5}, "remote-share": {0.25, 0},
	} {
		if !slices.Equal(got[name].Samples, want) {
			t.Errorf("%s = %v, want %v", name, got[name].Samples, want)
		}
	}
	if ratio := got[results.LLCMissRatio]; ratio.Source != results.PMU || ratio.Running != 0.5 {
		t.Errorf("the multiplexed ratio is %+v", ratio)
	}
	if ipc := got["ipc"]; ipc.Available() || ipc.Reason != "never scheduled" {
		t.Errorf("ipc without cycles is %+v", ipc)
	}
	if _, listed := metrics([]Sample{{Counts: first.Counts[1:]}})["ipc"]; listed {
		t.Error("ipc is listed although nobody asked for cycles")
	}
}

func TestRatiosOfUserLevelEvents(t *testing.T) {
	counts := []events.Count{{Event: "cycles:u", Value: 400, Running: 1}, {Event: "instructions:u", Value: 800, Running: 1}}
	if ipc := metrics([]Sample{{Counts: counts}})[results.IPC]; ipc.Value != 2 || ipc.Note != "from instructions:u" {
		t.Errorf("got %+v", ipc)
	}
}
