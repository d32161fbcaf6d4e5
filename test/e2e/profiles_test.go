package e2e

import (
	"bufio"
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// pathsProgram builds the workloads with known answers.
func pathsProgram(t testing.TB, arch testbed.Arch) string {
	t.Helper()
	return testbed.CC(t, arch, "testdata/paths.c", "-pthread")
}

// A column is one sample type of a profile, or the part of it that some filters have kept.
type column struct {
	testing.TB
	name    string
	index   int
	samples []*profile.Sample
}

func readColumn(t testing.TB, path, name string) column {
	t.Helper()
	p, err := profiles.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	index, err := p.SampleIndexByName(name)
	if err != nil {
		t.Fatal(err)
	}
	return column{t, name, index, p.Sample}
}

// recordTo runs record, and returns the path of its profile.
func recordTo(t testing.TB, args ...string) string {
	t.Helper()
	testbed.NeedRoot(t)
	path := filepath.Join(t.TempDir(), "profile.pb.gz")
	t.Log(testbed.Run(t, append([]string{"record", "-o", path}, args...)...).Succeeded(t).Stderr)
	return path
}

func (c column) where(description string, keep func(*profile.Sample) bool) column {
	c.name += " " + description
	c.samples = slices.DeleteFunc(slices.Clone(c.samples), func(s *profile.Sample) bool { return !keep(s) })
	return c
}

// under keeps the stacks that have these functions next to each other, given as "caller;callee".
func (c column) under(path string) column {
	return c.where("under "+path, func(s *profile.Sample) bool {
		stack := ";"
		for _, location := range s.Location {
			for _, line := range location.Line {
				stack = ";" + line.Function.Name + stack
			}
		}
		return strings.Contains(stack, ";"+path+";")
	})
}

func (c column) labelled(key, value string) column {
	return c.where("with "+key+"="+value, func(s *profile.Sample) bool { return slices.Contains(s.Label[key], value) })
}

func (c column) total() (total float64) {
	for _, s := range c.samples {
		total += float64(s.Value[c.index])
	}
	return total
}

// wantTotal allows an error of the given share of want.
func (c column) wantTotal(want, tolerance float64) {
	c.Helper()
	if got := c.total(); math.Abs(got-want) > tolerance*want {
		c.Errorf("%s: got %.0f, want %.0f within %g%%", c.name, got, want, 100*tolerance)
	}
}

func (c column) wantShare(of column, least, most float64) {
	c.Helper()
	if share := c.total() / of.total(); !(least <= share && share <= most) {
		c.Errorf("%s: got %.1f%% of %s, want %g%% to %g%%", c.name, 100*share, of.name, 100*least, 100*most)
	}
}

// wantQuarters checks that major has three quarters of what it shares with minor, within three points.
func (c column) wantQuarters() {
	c.Helper()
	both := c
	both.samples = slices.Concat(c.under("major").samples, c.under("minor").samples)
	c.under("major").wantShare(both, 0.72, 0.78)
}

// A waiter is a running command that has said "ready".
type waiter struct {
	*exec.Cmd
	stdin io.Closer // closing it lets the command go on
}

func startWaiter(t testing.TB, program string, args ...string) waiter {
	t.Helper()
	cmd := exec.Command(program, args...)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("%s said %q: %v", cmd, line, err)
	}
	return waiter{cmd, stdin}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
