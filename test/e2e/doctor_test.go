package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// finding is one check of doctor or selftest, as a script reads it.
type finding struct{ ID, Status, Detail, Fix string }

// findings returns the checks by id, and makes sure that each says enough.
func findings(t *testing.T, output string) map[string]finding {
	t.Helper()
	var report struct{ Checks []finding }
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		t.Fatalf("%v in %q", err, output)
	}
	byID := map[string]finding{}
	for _, c := range report.Checks {
		needsFix := c.Status == "warn" || c.Status == "fail"
		if c.Detail == "" || needsFix != (c.Fix != "") || !needsFix && c.Status != "ok" && c.Status != "skip" {
			t.Errorf("malformed check %+v", c)
		}
		byID[c.ID] = c
	}
	return byID
}

func wantFinding(t *testing.T, checks map[string]finding, id, status, words string) {
	t.Helper()
	if c := checks[id]; c.Status != status || !strings.Contains(c.Detail+": "+c.Fix, words) {
		t.Errorf("%s: got %+v, want %s with %q", id, c, status, words)
	}
}

func TestDoctorCoversEveryCause(t *testing.T) {
	testbed.NeedRoot(t)
	checks := findings(t, testbed.Run(t, "doctor", "--json").Succeeded(t).Stdout)
	const ids = "privileges perf_event_paranoid lockdown kernel bpf btf pmu recipe nmi-watchdog file-limit memlock " +
		"topology huge-pages numa-balancing governor turbo smt load"
	for id := range strings.FieldsSeq(ids) {
		if status := checks[id].Status; status == "" || status == "skip" {
			t.Errorf("%s has the status %q", id, status)
		}
	}
	wantFinding(t, checks, "privileges", "ok", "")
	wantFinding(t, checks, "bpf", "ok", "test recording")
}

func TestDoctorFitsOneScreen(t *testing.T) {
	lines := strings.Split(testbed.Run(t, "doctor").Succeeded(t).Stdout, "\n")
	if len(lines) > 40 {
		t.Errorf("%d lines", len(lines))
	}
	for _, line := range lines[1:] { // the first has the kernel's name for the CPU
		if len(line) > 100 {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
}

func TestDoctorWithoutRoot(t *testing.T) {
	checks := findings(t, testbed.Capture(t, testbed.Unprivileged(t, "doctor", "--json")).Succeeded(t).Stdout)
	wantFinding(t, checks, "privileges", "warn", "sudo")
	wantFinding(t, checks, "bpf", "fail", "profiling needs root")
}
