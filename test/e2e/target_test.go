package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func shell(script string, args ...string) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", script}, args...)...)
}

// A controlled is a running stat or record that has attached to its target.
type controlled struct {
	*exec.Cmd
	t        testing.TB
	commands *os.File
	acks     *bufio.Reader
}

func startControlled(t testing.TB, args ...string) controlled {
	t.Helper()
	cmd := exec.Command(testbed.Cacheprof(t, testbed.Native), slices.Insert(args, 1, "--control", "fd:3,4")...)
	cmd.Stderr = t.Output()
	return startWithChannel(t, cmd)
}

// startWithChannel starts a command that takes orders on descriptor 3, and answers on 4.
func startWithChannel(t testing.TB, cmd *exec.Cmd) controlled {
	t.Helper()
	theirCommands, commands, _ := os.Pipe()
	acks, theirAcks, _ := os.Pipe()
	cmd.ExtraFiles = []*os.File{theirCommands, theirAcks}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirCommands.Close()
	theirAcks.Close()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		commands.Close()
		acks.Close()
	})
	c := controlled{cmd, t, commands, bufio.NewReader(acks)}
	c.send("ping")
	return c
}

func (c controlled) send(command string) {
	c.t.Helper()
	fmt.Fprintln(c.commands, command)
	if ack, err := c.acks.ReadString('\n'); ack != "ack\n" {
		c.t.Fatalf("%s was answered with %q: %v", command, ack, err)
	}
}

func (c controlled) wait() {
	c.t.Helper()
	if err := c.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

func TestTargetProcessBringsItsFamilyAndNoOther(t *testing.T) {
	testbed.NeedRoot(t)
	program, dir := pathsProgram(t, testbed.Native), t.TempDir()
	profile, counts := filepath.Join(dir, "profile.pb.gz"), filepath.Join(dir, "counts.json")
	target, bystander := startWaiter(t, program, "family", "5000"), startWaiter(t, program, "family", "5000")
	pid := strconv.Itoa(target.Process.Pid)

	record := startControlled(t, "record", "-e", "page-faults", "--count", "counted", "-o", profile, "-p", pid)
	stat := startControlled(t, "stat", "-e", "page-faults", "--json", "-o", counts, "-p", pid)
	bystander.stdin.Close()
	if err := bystander.Wait(); err != nil {
		t.Fatal(err)
	}
	target.stdin.Close()
	record.wait()
	stat.wait()

	faults := readColumn(t, profile, "page-faults")
	faults.under("member").under("touch").wantTotal(4*5000, 0.02)
	faults.wantTotal(readRow(t, counts).Metrics["page-faults"].Value, 0.001)
	readColumn(t, profile, "calls").under("call;counted").wantTotal(4*5000, 0)

	pids := map[int64]bool{}
	for _, sample := range faults.under("touch").samples {
		pids[sample.NumLabel["pid"][0]] = true
	}
	if len(pids) != 3 || !pids[int64(target.Process.Pid)] {
		t.Errorf("pids %v, want %s and its two children", pids, pid)
	}
}

// Each part is a new process, since an exec must not switch measuring back on.
func TestTargetIsSwitchedByAScript(t *testing.T) {
	testbed.NeedRoot(t)
	const script = `
		tell() { printf "$1" >"$dir/control"; read ack <"$dir/ack"; }
		dir=$1
		"$0" faults 1000 calls 4
		tell 'disable\n'
		"$0" faults 8000 calls 40
		tell ' Enable\r\n\n'
		"$0" faults 2000 calls 400
		tell 'disable\n'
		"$0" faults 16000 calls 4000`
	program, dir := pathsProgram(t, testbed.Native), t.TempDir()
	testbed.Capture(t, shell(`mkfifo "$0/control" "$0/ack"`, dir)).Succeeded(t)

	for delay, want := range map[string]struct{ faults, calls float64 }{"0": {3000, 404}, "-1": {2000, 400}} {
		args := []string{"-e", "page-faults", "-D", delay, "--control", "fifo:" + dir + "/control," + dir + "/ack", "--", "sh", "-c", script, program, dir}
		path := recordTo(t, append([]string{"--count", program + ":counted"}, args...)...)
		readColumn(t, path, "page-faults").under("touch").wantTotal(want.faults, 0.01)
		readColumn(t, path, "calls").wantTotal(want.calls, 0)
		if got := statRow(t, args...).Metrics["page-faults"].Value; math.Abs(got-want.faults-300) > 300 {
			t.Errorf("delay %s: stat counted %v faults, want %v and those of starting", delay, got, want.faults)
		}
	}
}

func TestTargetIsLeftAfterADurationOrAStop(t *testing.T) {
	testbed.NeedRoot(t)
	program := pathsProgram(t, testbed.Native)
	target := startWaiter(t, program, "await", "0")
	pid := strconv.Itoa(target.Process.Pid)

	if elapsed := statRow(t, "--duration", "100ms", "-p", pid).Metrics["time"].Value; elapsed < 0.1 {
		t.Errorf("measured for %v s", elapsed)
	}
	path := filepath.Join(t.TempDir(), "profile.pb.gz")
	record := startControlled(t, "record", "-o", path, "-p", pid)
	record.send("stop")
	record.wait()
	readColumn(t, path, "cpu-clock").wantTotal(0, 0)
	if state := processState(pid); state != "S" {
		t.Errorf("the target is in state %q", state)
	}

	// A command is ended, and that is no failure.
	recordTo(t, "--duration", "50ms", "--", program, "spin", "1000000")
}

// Every descendant holds the pipe, so its end shows that none is left.
func TestTargetCommandDiesWithCacheprof(t *testing.T) {
	output, theirs, _ := os.Pipe()
	defer output.Close()
	cmd := exec.Command(testbed.Cacheprof(t, testbed.Native), "stat", "--", "sh", "-c", "sh -c 'sleep 100 & echo; wait'; true")
	cmd.Stdout = theirs
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirs.Close()
	_, _ = output.Read(make([]byte, 1))
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	_ = output.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the command runs on: %v", err)
	}
}

func TestTargetKeepsItsStreamsAndFlags(t *testing.T) {
	testbed.NeedRoot(t)
	for _, name := range []string{"stat", "record"} {
		cmd := exec.Command(testbed.Cacheprof(t, testbed.Native), name, "-o", filepath.Join(t.TempDir(), "out"), "sh", "-c", "cat; echo $0 >&2; exit 3", "-a")
		cmd.Stdin = strings.NewReader("input")
		if result := testbed.Capture(t, cmd); result.Status != 3 || result.Stdout != "input" || !strings.HasPrefix(result.Stderr, "-a\n") {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestTargetRefusals(t *testing.T) {
	testbed.NeedRoot(t)
	for _, test := range []struct {
		args   string
		status int
		cause  string
	}{
		{"", 2, "name a target"},
		{"-p 4194305 -- echo ran", 2, "only one"},
		{"-p 0", 2, "not a process ID"},
		{"-p 4194305", 1, "no process 4194305"},
		{"-p 4194305 --placement local", 2, "only to a command"},
		{"-C 99999", 2, "99999"},
		{"--cgroup /no/such", 1, "not a cgroup"},
		{"--duration 0s -- echo ran", 2, "positive"},
		{"-D -1 -- echo ran", 2, "needs --control"},
		{"--control pipe -- echo ran", 2, "fifo:CONTROL"},
		{"--control fifo:/no/such -- echo ran", 1, "mkfifo"},
		{"--control fd:3 -- echo ran", 1, "descriptor 3 is not open"},
		{"-e cylces -- echo ran", 2, "cylces"},
		{"--placement near -- echo ran", 2, "near"},
		{"--placement node:1000 -- echo ran", 1, "node 1000"},
		{"--cpu 99999 -- echo ran", 2, "99999"},
		{"-o /no/such/file -- echo ran", 1, "cannot write /no/such/file"},
		{"-- no-such-program", 1, "cannot start no-such-program"},
		{"-- /no/such/program", 1, "no such file"},
	} {
		for _, name := range []string{"stat", "record"} {
			cmd := exec.Command(testbed.Cacheprof(t, testbed.Native), append([]string{name}, strings.Fields(test.args)...)...)
			cmd.Dir = t.TempDir()
			result := testbed.Capture(t, cmd)
			left, _ := os.ReadDir(cmd.Dir)
			if result.Status != test.status || result.Stdout != "" || !strings.Contains(result.Stderr, test.cause) || len(left) > 0 {
				t.Errorf("%s %s: %+v and files %v, want status %d and %q", name, test.args, result, left, test.status, test.cause)
			}
		}
	}
}
