package testbed

import (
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
	t.Skip(reason)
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
