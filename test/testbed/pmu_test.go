package testbed

import (
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// Linux's own perf does the counting here, so that a fault in cacheprof cannot hide one in the PMU.
func TestPMUCountsWhatTheScriptSays(t *testing.T) {
	Need(t, "perf")
	perf, err := exec.LookPath("perf")
	must(t, err)
	local := Phase{Function: "scan", Memory: "local", Ticks: 100, MissPercent: 80, IPCPercent: 50}
	remote := Phase{Function: "kernel_copy", Memory: "remote", Ticks: 200, MissPercent: 10, IPCPercent: 200}
	shared := Phase{Function: "load_and_call", Memory: "remote-cache", Ticks: 100, MissPercent: 40, IPCPercent: 100}

	got := Guest{Arch: AMD64, PMU: SapphireRapids, Files: []string{perf}}.Run(t,
		"perf stat -x, -e r10d1,r01d3:u,r02d3:k,r0cd3 "+Loads(local, remote, shared)).Succeeded(t)

	want := []float64{400 * LLCLoadsPerTick, local.Misses(), remote.Misses(), shared.Misses()}
	lines := strings.Split(strings.TrimSpace(got.Stderr), "\n")
	if len(lines) != len(want) {
		t.Fatalf("perf said:\n%s", got.Stderr)
	}
	for i, line := range lines {
		field, _, _ := strings.Cut(line, ",")
		if count, _ := strconv.ParseFloat(field, 64); math.Abs(count/want[i]-1) > 0.01 {
			t.Errorf("got %s, want %.0f", line, want[i])
		}
	}
}
