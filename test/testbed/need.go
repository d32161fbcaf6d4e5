package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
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
// It leaves a regular file alone, since go test would write over the line.
func tellUser(line string) {
	path := fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		_ = os.WriteFile(path, []byte(line), 0) // The skip stands whether or not anyone hears of it.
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
