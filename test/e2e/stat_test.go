package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func readRow(t testing.TB, path string) results.Row {
	t.Helper()
	run, err := results.Read(path)
	if err != nil || len(run.Rows) != 1 {
		t.Fatalf("%+v: %v", run, err)
	}
	return run.Rows[0]
}

func statRow(t testing.TB, args ...string) results.Row {
	t.Helper()
	path := filepath.Join(t.TempDir(), "counts.json")
	testbed.Run(t, append([]string{"stat", "--json", "-o", path}, args...)...).Succeeded(t)
	return readRow(t, path)
}

func TestStatListsTheDefaultEvents(t *testing.T) {
	command := []string{"--", pathsProgram(t, testbed.Native), "spin", "100"}
	row, text := statRow(t, command...), testbed.Run(t, append([]string{"stat"}, command...)...).Succeeded(t)
	for _, name := range strings.Fields("time task-clock cycles instructions LLC-loads LLC-load-misses") {
		if m, ok := row.Metrics[name]; !ok || m.Available() != (m.Value > 0) || !m.Available() && m.Reason == "" {
			t.Errorf("%s: %+v", name, m)
		}
		if !strings.Contains(text.Stderr, name) || text.Stdout != "" {
			t.Errorf("%s is not on standard error alone: %+v", name, text)
		}
	}
	if clock := row.Metrics["task-clock"].Value; clock < 99e6 || clock > 1e9*row.Metrics["time"].Value+1e6 {
		t.Errorf("task-clock is %v ns, of 100 ms of work in %v s", clock, row.Metrics["time"].Value)
	}
}

func TestStatFindsTheMemoryOfDescendants(t *testing.T) {
	row := statRow(t, "--placement", "local", "--", "sh", "-c", `"$0" hold 20000 nap 1000; true`, pathsProgram(t, testbed.Native))
	var pages int64
	for _, n := range row.PagesByNode {
		pages += n
	}
	if row.Placement != "local" || pages < 19_600 || pages > 22_000 {
		t.Errorf("placement %s, pages %v, want 20,000 and those of two programs", row.Placement, row.PagesByNode)
	}
}

func TestStatCountsSharedMemoryOnce(t *testing.T) {
	var pages int64
	for _, n := range statRow(t, "--", testbed.CC(t, testbed.Native, "testdata/sharers.c")).PagesByNode {
		pages += n
	}
	if pages < 8000 || pages > 9000 {
		t.Errorf("got %d pages, want the 8,000 that four processes share, and those of a program", pages)
	}
}

func TestStatGivesNoTimeForASuspendedCommand(t *testing.T) {
	const script = `(until grep -q stopped /proc/$$/status; do sleep 0.01; done; sleep 0.1; kill -CONT $$) & kill -STOP $$; sleep 0.1`
	row := statRow(t, "--", "sh", "-c", script)
	if m := row.Metrics["time"]; m.Available() || !strings.Contains(m.Reason, "suspended") || !row.Metrics["task-clock"].Available() {
		t.Errorf("got %+v", row.Metrics)
	}
}

func TestStatGivesNoCountsThatMissASetuidProgram(t *testing.T) {
	testbed.NeedRoot(t)
	setuid := filepath.Join(t.TempDir(), "setuid")
	testbed.Capture(t, exec.Command("install", "-o", "65534", "-m", "4755", pathsProgram(t, testbed.Native), setuid)).Succeeded(t)
	m := statRow(t, "--", "sh", "-c", `"$0" spin 200; true`, setuid).Metrics["task-clock"]
	if counted := m.Value > 190e6; !counted && !strings.Contains(m.Reason, "setuid") { // it is counted on a nosuid mount
		t.Errorf("got %+v for 200 ms of work", m)
	}
	if m := statRow(t, "--", setuid, "spin", "200").Metrics["task-clock"]; m.Value < 190e6 {
		t.Errorf("as the command itself: got %+v for 200 ms of work", m)
	}
}

// Counters miss a part of every exit and context switch, which is no reason to withhold them.
func TestStatKeepsTheCountsOfShortProcesses(t *testing.T) {
	for _, script := range []string{
		"for i in $(seq 300); do /bin/true; done",
		"dd if=/dev/zero bs=1 count=100000 | cat >/dev/null",
		"dd if=/dev/zero of=/dev/null bs=200M count=1",
	} {
		if m := statRow(t, "--", "sh", "-c", script).Metrics["task-clock"]; !m.Available() {
			t.Errorf("%s: %s", script, m.Reason)
		}
	}
}

func TestStatNeedsNoRoot(t *testing.T) {
	result := testbed.Capture(t, testbed.Unprivileged(t, "stat", "-e", "page-faults", "--", "echo", "ran"))
	counted := result.Status == 0 && result.Stdout == "ran\n" && strings.Contains(result.Stderr, "page-faults")
	explained := result.Status == 1 && result.Stdout == "" && strings.Contains(result.Stderr, "perf_event_paranoid")
	if !counted && !explained {
		t.Errorf("%+v", result)
	}
}
