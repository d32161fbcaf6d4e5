package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestLabResetCountsCallsByProbe(t *testing.T) {
	testbed.NeedRoot(t)
	run, _ := runExperiment(t, "lab", "reset", "--rows", "20000", "--rounds", "3", "--variant", "always,no-blocks")
	table := run.Studies[0].Tables[0]
	want := []string{"20003", "20001", "20001", "20000", "20000", "19999", "20000", "1", "140005"}
	if len(table.Rows) != len(want) {
		t.Fatalf("got %v", table)
	}
	for i, row := range table.Rows {
		if row[1] != want[i] || row[2] != want[i] {
			t.Errorf("got %q, want %s calls by the agent and by the engine", row, want[i])
		}
	}
	p, err := profiles.Read(filepath.Join(run.Dir, "reset-calls.pb.gz"))
	if err != nil {
		t.Fatal(err)
	}
	if share := shareUnder(t, p, "calls", "region_reset"); share != 1 {
		t.Errorf("region_reset has a share of %v of the calls", share)
	}
	if claim := run.Claims[1]; claim.ID != "no-blocks-test-misses-most" || claim.Verdict != results.Holds {
		t.Errorf("got %+v", claim)
	}
}

func TestLabResetWithoutRootSaysWhoCounted(t *testing.T) {
	result := testbed.Capture(t, testbed.Unprivileged(t, "lab", "reset", "--rows", "1000", "--rounds", "3", "--variant", "always")).Succeeded(t)
	if text := strings.Join(strings.Fields(result.Stdout), " "); !strings.Contains(text, "the engine's own count") || !strings.Contains(text, "total unavailable 7005") {
		t.Error(result.Stdout)
	}
}

// onTmpfs runs cacheprof with a tmpfs of that size, which only it can see, as its scratch folder.
func onTmpfs(t *testing.T, size string, args ...string) testbed.Result {
	t.Helper()
	testbed.NeedRoot(t)
	testbed.Need(t, "unshare", "mount")
	const script = `mount -t tmpfs -o "size=$1" none "$2" && shift 2 && exec "$@"`
	scratch := t.TempDir()
	words := []string{"--mount", "sh", "-c", script, "sh", size, scratch, testbed.Cacheprof(t, testbed.Native), "--scratch", scratch}
	return testbed.Capture(t, exec.Command("unshare", slices.Insert(words, len(words)-2, args...)...))
}

func TestLabReadaheadSaysWhenAFileCannotBeCold(t *testing.T) {
	dir := t.TempDir()
	onTmpfs(t, "16m", "lab", "readahead", "--rows", "500", "--rounds", "3", "--variant", "block,stream", "-o", dir).Succeeded(t)
	run := savedRun(t, dir)
	if len(run.Rows) != 6 {
		t.Fatalf("got %d rows", len(run.Rows))
	}
	for _, row := range run.Rows {
		if cold := row.Params["cache"] == "cold"; cold != strings.Contains(row.Error, "cannot be made cold") || cold == row.Metrics[results.Time].Available() || cold != (row.Profile == "") {
			t.Errorf("got %+v", row)
		}
	}
	if claim := run.Claims[0]; claim.Verdict != results.Unmeasurable || !strings.Contains(claim.Evidence, "--scratch") {
		t.Errorf("got %+v", claim)
	}
}

func TestLabExplainsAFullScratchDisk(t *testing.T) {
	for _, study := range []string{"readahead", "sort"} {
		result := onTmpfs(t, "1m", "lab", study, "--quick", "-o", t.TempDir())
		if result.Status != 1 || !strings.Contains(result.Stderr, "no space left") || !strings.Contains(result.Stderr, "--scratch") {
			t.Errorf("%s: %+v", study, result)
		}
	}
}

// workerWithFileIn returns a child of the process that has data in a file in the folder, or 0.
func workerWithFileIn(parent int, dir string) int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		var worker int
		children, _ := os.ReadFile(list)
		_, _ = fmt.Sscan(string(children), &worker)
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker))
		for _, link := range links {
			target, _ := os.Readlink(link)
			if info, err := os.Stat(link); err == nil && info.Size() > 0 && strings.HasPrefix(target, dir) {
				return worker
			}
		}
	}
	return 0
}

func TestLabLeavesNoFileWhenKilled(t *testing.T) {
	for _, study := range []string{"readahead", "sort"} {
		scratch := t.TempDir()
		cmd := exec.CommandContext(t.Context(), testbed.Cacheprof(t, testbed.Native), "lab", study, "--quick", "--rounds", "9999", "--scratch", scratch, "-o", t.TempDir())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		worker := 0
		for deadline := time.Now().Add(2 * time.Minute); worker == 0; time.Sleep(5 * time.Millisecond) {
			if worker = workerWithFileIn(cmd.Process.Pid, scratch); time.Now().After(deadline) {
				t.Fatalf("%s wrote nothing in its scratch folder", study)
			}
		}
		_ = cmd.Process.Kill()
		_ = unix.Kill(worker, unix.SIGKILL)
		_ = cmd.Wait()
		if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Errorf("%s left %v (%v)", study, left, err)
		}
	}
}
