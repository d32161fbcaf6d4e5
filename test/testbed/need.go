package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// Skip ends a test that this machine can't run. It is the only way for a test to skip, because
// CI, which has everything, sets CACHEPROF_TEST_NO_SKIP to make it a failure.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CACHEPROF_TEST_NO_SKIP") != "" {
		t.Fatal("this test may not skip here, but it " + reason)
	}
	if !testing.Verbose() {
		tellUser(fmt.Sprintf("skip\t%s %s\n", t.Name(), reason))
	}
	t.Skip(reason)
}

// tellUser writes to the standard error of go test, which hides all output of a package that passes.
// Where the kernel refuses access to the parent, only -v shows the line.
func tellUser(line string) {
	parent, err := unix.PidfdOpen(os.Getppid(), 0)
	if err != nil {
		return
	}
	defer unix.Close(parent)
	if stderr, err := unix.PidfdGetfd(parent, unix.Stderr, 0); err == nil {
		_, _ = unix.Write(stderr, []byte(line)) // The skip stands either way.
		unix.Close(stderr)
	}
}

// NeedRoot skips the test unless it runs as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root")
	}
}

// Need skips the test unless the programs are on the PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "needs "+program)
		}
	}
}
