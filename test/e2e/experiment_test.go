package e2e

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// runExperiment runs a command that takes -o DIR, and returns what it saved.
func runExperiment(t *testing.T, args ...string) (*results.Run, testbed.Result) {
	t.Helper()
	dir := t.TempDir()
	result := testbed.Run(t, append(args, "-o", dir)...).Succeeded(t)
	return savedRun(t, dir), result
}

// enterTempDir changes to a new folder, after building cacheprof, which cannot be done from there.
func enterTempDir(t *testing.T) {
	t.Helper()
	testbed.Cacheprof(t, testbed.Native)
	t.Chdir(t.TempDir())
}

func savedRun(t *testing.T, dir string) *results.Run {
	t.Helper()
	run, err := results.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func rowProfile(t *testing.T, run *results.Run, row results.Row) *profile.Profile {
	t.Helper()
	p, err := profiles.Read(filepath.Join(run.Dir, row.Profile))
	if err != nil {
		t.Fatalf("%s, %s: %v (warnings: %q)", row.Arm, row.Placement, err, run.Warnings)
	}
	return p
}

// interruptAfterARound presses Ctrl-C once the progress log shows a finished
// round, and returns what was saved.
func interruptAfterARound(t *testing.T, args ...string) *results.Run {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command(testbed.Cacheprof(t, testbed.Native), append(args, "--rounds", "9999", "-o", dir)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var log []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); log = append(log, lines.Text()) {
		if strings.Contains(lines.Text(), ": round ") && !strings.Contains(lines.Text(), ": round 1 ") {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		}
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v:\n%s", cmd.ProcessState, strings.Join(log, "\n"))
	}
	run := savedRun(t, dir)
	rounds := len(run.Rows[0].Metrics[results.Time].Samples)
	for _, row := range run.Rows {
		if got := len(row.Metrics[results.Time].Samples); !run.Interrupted || got == 0 || got != rounds {
			t.Errorf("%s has %d rounds beside %d; interrupted: %v", row.Arm, got, rounds, run.Interrupted)
		}
	}
	return run
}
