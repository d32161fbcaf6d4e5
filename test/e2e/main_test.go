package e2e

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// The command under comparison signals cacheprof in its second timed run.
func TestSignalsKeepWhatWasMeasured(t *testing.T) {
	// If the tests run under nohup, their children ignore SIGHUP too, unless it is caught here.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	for _, c := range []struct {
		launcher, signal string
		rounds           int
	}{{"env", "HUP", 1}, {"env", "QUIT", 1}, {"env", "TERM", 1}, {"nohup", "HUP", 3}} {
		t.Run(c.launcher+" "+c.signal, func(t *testing.T) {
			command := "echo >>runs; if [ $(wc -l <runs) = 3 ]; then kill -" + c.signal + " $PPID; [ " + c.launcher + " = nohup ] || sleep 60; fi"
			cmd := exec.Command(c.launcher, testbed.Cacheprof(t, testbed.Native), "compare", "--placement", "default", "--rounds", "3", "-o", ".", command)
			cmd.Dir = t.TempDir()
			result := testbed.Capture(t, cmd)
			run := savedRun(t, cmd.Dir)
			if got := len(run.Rows[0].Metrics[results.Time].Samples); got != c.rounds || run.Interrupted != (c.rounds < 3) {
				t.Errorf("got %d rounds, want %d: %+v", got, c.rounds, result)
			}
		})
	}
}

func TestAClosedPipeLosesNothing(t *testing.T) {
	reader, closed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer closed.Close()

	dir := t.TempDir()
	compare := exec.Command(testbed.Cacheprof(t, testbed.Native), "compare", "--placement", "default", "--rounds", "3", "-o", dir, "true")
	compare.Stdout, compare.Stderr = closed, closed
	_ = compare.Run()
	if got := len(savedRun(t, dir).Rows[0].Metrics[results.Time].Samples); got != 3 {
		t.Errorf("got %d rounds after %v", got, compare.ProcessState)
	}

	report := exec.Command("sh", "-c", `"$@" >&3`, "sh", compare.Path, "report", dir)
	report.ExtraFiles = []*os.File{closed}
	if result := testbed.Capture(t, report); result.Status != 141 || result.Stderr != "" {
		t.Errorf("got %+v, want status 141 and no message", result)
	}
}
