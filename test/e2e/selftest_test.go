package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

type selftestFigure struct {
	Source, Reason string
	Value          float64
}

type selftestMemory struct {
	Memory []struct {
		From, To           int
		Latency, Bandwidth selftestFigure
	}
	Ratio selftestFigure `json:"latency_ratio"`
}

func measuredMemory(t *testing.T, output string) (m selftestMemory) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &m); err != nil || len(m.Memory) == 0 {
		t.Fatalf("%v in %q", err, output)
	}
	figures := []selftestFigure{m.Ratio}
	for _, route := range m.Memory {
		figures = append(figures, route.Latency, route.Bandwidth)
	}
	for _, f := range figures {
		if (f.Source == "kernel") != (f.Value > 0) || (f.Source == "unavailable") != (f.Reason != "") || f.Source == "" {
			t.Errorf("neither measured nor unavailable: %+v", f)
		}
	}
	return m
}

func TestSelftest(t *testing.T) {
	testbed.NeedRoot(t)
	// Its status is the host's affair: a PMU may be there and wrong.
	result := testbed.Run(t, "selftest", "--json")
	checks := findings(t, result.Stdout)
	if failed := strings.Contains(result.Stdout, `"fail"`); failed != (result.Status == 1) {
		t.Errorf("status %d after %s", result.Status, result.Stdout)
	}
	wantFinding(t, checks, "page-faults", "ok", "per page")
	wantFinding(t, checks, "cpu-clock", "ok", "sampled through BPF")
	for _, id := range []string{"cycles", "instructions", "LLC-loads", "LLC-load-misses", "remote-dram-loads", "placement-local"} {
		if checks[id].Status == "" {
			t.Errorf("nothing is said of %s", id)
		}
	}
	if local := measuredMemory(t, result.Stdout).Memory[0]; local.Latency.Value == 0 {
		t.Errorf("local memory was not measured: %+v", local)
	}
}

func TestSelftestPointsToTheLab(t *testing.T) {
	if out := testbed.Run(t, "selftest").Stdout; !strings.Contains(out, "from node ") || !strings.Contains(out, "Latency ratio") {
		t.Errorf("got %s", out)
	}
}

func TestSelftestOnACPUThatIsNotThere(t *testing.T) {
	if r := testbed.Run(t, "selftest", "--cpu", "9000"); r.Status != 1 || !strings.Contains(r.Stderr, "CPU 9000 is not online") {
		t.Errorf("got %+v", r)
	}
}
