package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestCompareFindsTheFunctionThatChanged(t *testing.T) {
	work := testbed.CC(t, testbed.Native, "testdata/two_phases.c")
	run, result := runExperiment(t, "compare", "--profile", "--placement", "local", "--rounds", "8",
		"-n", "old", "-n", "new", work+" 10", work+" 90")

	// The program spins by its own CPU clock, so that figure is known on any machine.
	changed := run.Rows[1]
	if got := changed.VersusBaseline["task-clock"]; got.Verdict != results.Higher || got.Ratio < 2 || got.Ratio > 2.8 {
		t.Errorf("task-clock changed by %v, want about 130/50", got)
	}
	if changed.Paths == nil || len(changed.Paths.Functions) == 0 || !slices.Equal(changed.Paths.Functions[0].Path, []string{"varied"}) {
		t.Errorf("the changes by function are %+v, want varied first", changed.Paths)
	}
	if !strings.Contains(result.Stdout, "varied") {
		t.Errorf("the report does not name the function:\n%s", result.Stdout)
	}
	for _, row := range run.Rows {
		if len(rowProfile(t, run, row).Sample) == 0 || len(row.PagesByNode) == 0 {
			t.Errorf("%s lacks samples or pages: %+v", row.Arm, row)
		}
		for _, event := range []string{"task-clock", "cycles", "instructions", "LLC-loads", "LLC-load-misses"} {
			if m := row.Metrics[event]; m.Reason == "" && (len(m.Samples) != 8 || m.Value <= 0) {
				t.Errorf("%s: %s is %+v", row.Arm, event, m)
			}
		}
	}
}

func TestCompareRunsItsHooksInOrder(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	note := func(word string) string { return fmt.Sprintf("printf '%s ' >>%s", word, log) }
	runExperiment(t, "compare", "--placement", "default", "--rounds", "2", "--warmup", "1",
		"--setup", note("setup"), "--prepare", note("prepare"), "--cleanup", note("cleanup"), note("run"))
	if got, _ := os.ReadFile(log); string(got) != "setup prepare run prepare run prepare run cleanup " {
		t.Errorf("ran %q", got)
	}
}

func TestCompareSweepsParameters(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	// Each command fails unless the set-up for its own value is the one in force.
	check := "test $(cat " + state + ") = {size}"
	run, _ := runExperiment(t, "compare", "--placement", "default", "--rounds", "3", "-L", "size", "1M,2M",
		"--setup", "echo {size} >"+state, "-n", "a", check, "-P", "n", "1", "2", check)
	if version := testbed.Run(t, "--version").Stdout; run.Version == "" || !strings.Contains(version, run.Version) {
		t.Errorf("the results are from version %q of %s", run.Version, version)
	}
	var got []string
	for _, row := range run.Rows {
		got = append(got, row.Arm[:1]+row.Params["size"]+row.Params["n"])
	}
	if want := strings.Fields("a1M1 t1M1 a1M2 t1M2 a2M1 t2M1 a2M2 t2M2"); !slices.Equal(got, want) {
		t.Errorf("got rows %v, want %v", got, want)
	}
}

func TestCompareStopsAtAFailureAndShowsItsOutput(t *testing.T) {
	dir := t.TempDir()
	thirdFails := fmt.Sprintf("echo >>%s/n; test $(wc -l <%[1]s/n) -lt 3 || { echo out of 'luck' >&2; exit 7; }", dir)
	result := testbed.Run(t, "compare", "--placement", "default", "-o", dir, "--cleanup", "touch "+dir+"/clean", "true", thirdFails)
	if result.Status != 1 || !strings.Contains(result.Stderr, "status 7") || !strings.Contains(result.Stderr, "out of luck") {
		t.Errorf("got %+v", result)
	}
	if got := savedRun(t, dir).Rows[0].Metrics[results.Time].Samples; len(got) != 2 {
		t.Errorf("kept %v, want the two finished rounds", got)
	}
	if _, err := os.Stat(dir + "/clean"); err != nil {
		t.Errorf("the clean-up did not run: %v", err)
	}
	runExperiment(t, "compare", "--ignore-failure", "--shell", "none", "--rounds", "2", "false")
}

func TestCompareKeepsFinishedRoundsWhenInterrupted(t *testing.T) {
	t.Parallel()
	run := interruptAfterARound(t, "compare", "--placement", "default", "sleep 0.1", "sleep 0.1")
	if got := run.Rows[1]; got.Arm != "sleep 0.1 (2)" || slices.Min(got.Metrics[results.Time].Samples) < 0.1 {
		t.Errorf("a run that was cut short was kept: %+v", got)
	}
}

func TestCompareDoesNotTimeABackgroundChild(t *testing.T) {
	run, _ := runExperiment(t, "compare", "--placement", "default", "--rounds", "20", "sleep 1 & true")
	// Any wait for the child would be in every round, so the fastest shows it on a busy machine too.
	if fastest := slices.Min(run.Rows[0].Metrics[results.Time].Samples); fastest > 0.09 {
		t.Errorf("the fastest round took %.3f s", fastest)
	}
}

func TestCompareRefusesBeforeItRunsAnything(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tc := range []struct {
		args   string
		status int
		want   string
	}{
		{"--placement far", 2, "far"},
		{"--rounds 0", 2, "--rounds"},
		{"--rounds 3 --precision 1%", 2, "precision"},
		{"--precision NaN", 2, "percentage"},
		{"-n a -n b", 2, "2 names"},
		{"-L size", 2, "size"},
		{"-e no-such-event", 2, "no-such-event"},
		{"--placement node:999", 1, "999"},
		{"--cpu 99999", 1, "99999"},
		{"-o /proc/nowhere", 1, "/proc/nowhere"},
	} {
		result := testbed.Run(t, append(strings.Fields("compare "+tc.args), "touch ran")...)
		if result.Status != tc.status || !strings.Contains(result.Stderr, tc.want) {
			t.Errorf("%s: got %+v, want status %d and %q", tc.args, result, tc.status, tc.want)
		}
		if left, _ := os.ReadDir("."); len(left) > 0 {
			t.Fatalf("%s left %v", tc.args, left)
		}
	}
}
