package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// A meter tells what a process uses.
type meter struct {
	*os.Process
	log string
}

type usage struct {
	cpu  time.Duration
	peak int64 // resident KiB
}

// start runs a command with these files from descriptor 3 on, and closes them here.
//
// The peak memory of a process includes that of the one it was forked from. So a shell, which is
// small, does the forking, and this process adopts the orphan.
func start(t testing.TB, args []string, files ...*os.File) meter {
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	log := filepath.Join(t.TempDir(), "log")
	shell := exec.Command("sh", append([]string{"-c", `"$@" >/dev/null 2>"$0" & echo $!`, log}, args...)...)
	shell.ExtraFiles = files
	var pid int
	_, err := fmt.Sscan(testbed.Capture(t, shell).Succeeded(t).Stdout, &pid)
	must(t, err)
	for _, file := range files {
		file.Close()
	}
	process, err := os.FindProcess(pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Kill() }) // it has ended, unless the benchmark failed
	return meter{process, log}
}

// cpu returns the time that all threads have had so far.
func (m meter) cpu(t testing.TB) time.Duration {
	const schedulerTime = 2 // as in clock_getcpuclockid
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^m.Pid<<3|schedulerTime), &now); err != nil {
		t.Error(err)
	}
	return time.Duration(now.Nano())
}

func (m meter) wait(t testing.TB) usage {
	state, err := m.Wait()
	must(t, err)
	if !state.Success() {
		complaint, _ := os.ReadFile(m.log)
		t.Fatalf("%v:\n%s", state, complaint)
	}
	return usage{state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss}
}
