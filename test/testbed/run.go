package testbed

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Status         int
	// Out is the folder with what a guest wrote to /out.
	Out string
}

// Succeeded ends the test unless the status is 0.
func (r Result) Succeeded(t testing.TB) Result {
	t.Helper()
	if r.Status != 0 {
		t.Fatalf("exit status %d\n--- stdout\n%s\n--- stderr\n%s", r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Run runs cacheprof in the current folder.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Capture(t, exec.Command(Cacheprof(t, Native), args...))
}

// Capture runs any command to its end, or skips the test if the program is not on the PATH.
func Capture(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) {
		Skip(t, "needs "+cmd.Args[0])
	}
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		t.Fatal(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// Unprivileged prepares cacheprof to run as nobody, in a folder of its own.
func Unprivileged(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	dir := nobodysDir(t)
	program := filepath.Join(dir, "cacheprof")
	output(t, exec.Command("install", Cacheprof(t, Native), program))
	return asNobody(dir, program, args...)
}

const nobody = 65534

func asNobody(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// nobodysDir returns a folder that belongs to the user nobody. It skips the test without root.
func nobodysDir(t testing.TB) string {
	t.Helper()
	NeedRoot(t)
	dir, err := os.MkdirTemp("", "testbed") //nolint:usetesting // Only its owner may enter t.TempDir.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.Chown(dir, nobody, nobody))
	return dir
}

// output returns the standard output of a command that has to succeed.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Capture(t, cmd)
	if result.Status != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", cmd, result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
