package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestRecordAttributesFaults(t *testing.T) {
	program := pathsProgram(t, testbed.Native)
	for _, pages := range []int{2000, 200_000} {
		command := []string{"-e", "page-faults", "--", program, "faults", strconv.Itoa(pages)}
		faults := readColumn(t, recordTo(t, command...), "page-faults")
		faults.wantQuarters()
		faults.wantTotal(statRow(t, command...).Metrics["page-faults"].Value, 0.01)

		touched := faults.under("touch_fresh;touch")
		touched.wantTotal(float64(pages), 0.03)
		touched.under("_start").labelled("comm", "paths").wantTotal(touched.total(), 0)
	}
}

// stolenTime is how many nanoseconds a hypervisor has kept the CPUs waiting. cpu-clock counts those, and a thread's own clock does not.
func stolenTime(t *testing.T) float64 {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		t.Fatal(err)
	}
	stat, err := proc.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return stat.CPUTotal.Steal * 1e9
}

// The workload's cycle is exactly the period that is asked for.
func TestRecordAttributesTimeWithoutResonance(t *testing.T) {
	program, before := pathsProgram(t, testbed.Native), stolenTime(t)
	clock := readColumn(t, recordTo(t, "-F", "1000", "--", program, "spin", "3000"), "cpu-clock")
	clock.wantQuarters()
	clock.under("spin").wantTotal(3e9, 0.03+(stolenTime(t)-before)/3e9)
}

// No process lives for as long as a period, and each gets samples in proportion to its time.
func TestRecordAccountsForShortProcesses(t *testing.T) {
	script := `for i in $(seq 600); do "$0" spin 3; done`
	program := pathsProgram(t, testbed.Native)
	clock := readColumn(t, recordTo(t, "-F", "250", "--", "sh", "-c", script, program), "cpu-clock")
	clock.labelled("comm", "paths").under("spin").wantTotal(1.8e9, 0.15)
}

// Most of the processes are too short for a sample. Their time must not go to the one that has some.
func TestRecordChargesUnsampledTimeToNoOtherStack(t *testing.T) {
	script := `for i in $(seq 40); do "$0" spin 20; for j in $(seq 20); do "$0"; done; done`
	program := pathsProgram(t, testbed.Native)
	clock := readColumn(t, recordTo(t, "-F", "500", "--", "sh", "-c", script, program), "cpu-clock")
	clock.under("spin").wantTotal(0.8e9, 0.15)
}

func TestRecordLeavesOutOtherProcesses(t *testing.T) {
	program := pathsProgram(t, testbed.Native)
	bystander := startWaiter(t, program, "await", "0", "faults", "100000000000")
	bystander.stdin.Close()
	path := recordTo(t, "-e", "cpu-clock,page-faults", "--", program, "spin", "300")
	for _, event := range []string{"cpu-clock", "page-faults"} {
		all := readColumn(t, path, event)
		pids := map[int64]bool{}
		for _, sample := range all.labelled("comm", "paths").samples {
			pids[sample.NumLabel["pid"][0]] = true
		}
		if len(pids) != 1 || pids[int64(bystander.Process.Pid)] {
			t.Errorf("%s has samples of the processes %v", event, pids)
		}
		all.labelled("comm", "paths").wantTotal(all.total()-all.under("[lost]").total(), 0)
	}
}

// The kernel takes a task's own perf events away when it runs such a program.
func TestRecordFollowsASetuidProgram(t *testing.T) {
	program := pathsProgram(t, testbed.Native)
	script := `cp "$0" "$1" && chown nobody "$1" && chmod u+s "$1" && "$1" spin 300 faults 1000; true`
	path := recordTo(t, "-e", "cpu-clock,page-faults", "--", "sh", "-c", script, program, filepath.Join(t.TempDir(), "setuid"))
	readColumn(t, path, "page-faults").under("main").under("touch_fresh;touch").wantTotal(1000, 0.01)
	readColumn(t, path, "cpu-clock").under("main").under("spin").wantTotal(0.3e9, 0.3)
}

func TestRecordUsesOnlyTheTargetsCPUsAndFollowsItToOthers(t *testing.T) {
	testbed.NeedRoot(t)
	testbed.Need(t, "taskset")
	if runtime.NumCPU() < 2 {
		testbed.Skip(t, "needs two CPUs")
	}
	program, path := pathsProgram(t, testbed.Native), filepath.Join(t.TempDir(), "profile.pb.gz")
	// The clock has two timers on each of its CPUs.
	script := `count() { ls -l /proc/$PPID/fd | grep -c perf_event; }; count; taskset -c 1 "$0" spin 500; count`
	result := testbed.Run(t, "record", "-e", "cpu-clock", "--cpu", "0", "-o", path, "--", "sh", "-c", script, program).Succeeded(t)
	var before, after int
	if _, err := fmt.Sscan(result.Stdout, &before, &after); err != nil || after != before+2 {
		t.Errorf("the agent had %d perf events before the move and %d after it: %v", before, after, err)
	}
	readColumn(t, path, "cpu-clock").under("main").under("spin").wantTotal(0.5e9, 0.2)
}

func TestRecordDoesNotTakeContextSwitchesForLosses(t *testing.T) {
	clock := readColumn(t, recordTo(t, "--cpu", "0", "--", pathsProgram(t, testbed.Native), "chat", "100000"), "cpu-clock")
	clock.under("chat").wantShare(clock, 0.95, 1)
}

func TestRecordDescribesItself(t *testing.T) {
	program := pathsProgram(t, testbed.Native)
	p, err := profiles.Read(recordTo(t, "-e", "task-clock", "-e", "page-faults,task-clock", "--placement", "local", "--", program, "hold", "5000", "spin", "50"))
	if err != nil {
		t.Fatal(err)
	}
	if len(p.SampleType) != 2 || p.DefaultSampleType != "task-clock" || p.SampleType[0].Unit != "nanoseconds" || p.SampleType[1].Unit != "count" {
		t.Errorf("sample types %v, default %q", p.SampleType, p.DefaultSampleType)
	}
	if main := p.Mapping[0]; main.File != program || main.BuildID == "" || !main.HasFunctions {
		t.Errorf("first mapping: %+v", main)
	}
	for _, location := range p.Location {
		if m := location.Mapping; m != nil && (location.Address < m.Start || location.Address >= m.Limit) {
			t.Errorf("%#x is outside %+v", location.Address, m)
		}
	}
	comments := strings.Join(p.Comments, "\n")
	for _, want := range []string{"target: " + program, "host: ", "placement: local, ", " pages on node ", "page-faults: kernel, ", "mean period ", "node found for ", "type 1 config 0x2"} {
		if !strings.Contains(comments, want) {
			t.Errorf("no %q in the comments:\n%s", want, comments)
		}
	}
}

func TestRecordShowsLostSamples(t *testing.T) {
	testbed.NeedRoot(t)
	path := filepath.Join(t.TempDir(), "profile.pb.gz")
	// The command stops its own agent, and has more stacks than the rings hold even when they are thinned.
	script := `kill -STOP $PPID; "$0" dive 1200; kill -CONT $PPID`
	result := testbed.Run(t, "record", "-F", "10000", "-o", path, "--", "sh", "-c", script, pathsProgram(t, testbed.Native)).Succeeded(t)
	if !strings.Contains(result.Stderr, "came faster than they could be read") {
		t.Errorf("no warning in:\n%s", result.Stderr)
	}
	clock := readColumn(t, path, "cpu-clock")
	clock.under("[lost]").wantShare(clock, 0.3, 0.9)
	if total := clock.total(); total < 1.15e9 {
		t.Errorf("the total is %.0f ns, of 1.2 s", total)
	}
}

func TestRecordCountsCalls(t *testing.T) {
	testbed.NeedRoot(t)
	program := pathsProgram(t, testbed.Native)

	t.Run("by site, behind a shell, and not in a bystander", func(t *testing.T) {
		startWaiter(t, program, "await", "0", "calls", "100000000000").stdin.Close()
		script := fmt.Sprintf("%s calls 4000; %[1]s calls 400", program)
		calls := readColumn(t, recordTo(t, "--count", "counted", "--count", "call", "--count", program+":counted", "--", "sh", "-c", script), "calls")
		calls.under("call;counted").wantTotal(4400, 0)
		calls.under("major;call").wantTotal(2, 0)
		calls.under("minor;call").wantTotal(2, 0)
		calls.wantTotal(4404, 0)
	})

	t.Run("in a library", func(t *testing.T) {
		library := testbed.CC(t, testbed.Native, "testdata/paths.c", "-shared", "-fPIC", "-pthread")
		linked := testbed.CC(t, testbed.Native, "testdata/empty.c", library)
		readColumn(t, recordTo(t, "--count", "counted", "--", linked, "calls", "400"), "calls").under("call;counted").wantTotal(400, 0)
	})

	t.Run("in Go, while stacks grow", func(t *testing.T) {
		growing := testbed.GoBuild(t, testbed.Native, "./testdata/growing")
		calls := readColumn(t, recordTo(t, "--count", "main.descend", "--", growing), "calls")
		calls.wantTotal(10_000, 0)
		calls.under("main.descend;main.descend").wantTotal(9900, 0)
	})

	t.Run("in a FIFO", func(t *testing.T) {
		fifo := filepath.Join(t.TempDir(), "library.so")
		if err := syscall.Mkfifo(fifo, 0o755); err != nil {
			t.Fatal(err)
		}
		result := testbed.Run(t, "record", "-o", filepath.Join(t.TempDir(), "p"), "--count", fifo+":counted", "--", "true", fifo)
		if result.Status != 1 || !strings.Contains(result.Stderr, "not a regular file") {
			t.Errorf("%+v", result)
		}
	})

	t.Run("of an unknown name", func(t *testing.T) {
		result := testbed.Run(t, "record", "-o", filepath.Join(t.TempDir(), "p"), "--count", "conted", "--", program, "await", "0")
		if result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "did you mean counted") {
			t.Errorf("%+v", result)
		}
	})
}

func TestRecordKeepsTheProfileOfAFailedCommand(t *testing.T) {
	testbed.NeedRoot(t)
	program := pathsProgram(t, testbed.Native)
	for script, status := range map[string]int{`"$0" faults 1000; exit 7`: 7, `ulimit -c 0; exec "$0" faults 1000 die 11`: 128 + 11} {
		path := filepath.Join(t.TempDir(), "profile.pb.gz")
		if result := testbed.Run(t, "record", "-e", "page-faults", "-o", path, "--", "sh", "-c", script, program); result.Status != status {
			t.Errorf("%s: %+v, want status %d", script, result, status)
		}
		readColumn(t, path, "page-faults").under("touch").wantTotal(1000, 0.01)
	}
}

func TestRecordEndsOnASignal(t *testing.T) {
	testbed.NeedRoot(t)
	program := pathsProgram(t, testbed.Native)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir := t.TempDir()
		path, pidFile := filepath.Join(dir, "profile.pb.gz"), filepath.Join(dir, "pid")
		script := `sh -c 'echo $$ >"$1"; exec "$0" faults 1000 await 0' "$0" "$1"; true`
		agent := startWaiter(t, testbed.Cacheprof(t, testbed.Native), "record", "-e", "page-faults", "-o", path, "--", "sh", "-c", script, program, pidFile)
		if err := agent.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if state, _ := agent.Process.Wait(); state.ExitCode() != 128+int(syscall.SIGTERM) {
			t.Errorf("after %v: %v", signal, state)
		}
		readColumn(t, path, "page-faults").under("touch").wantTotal(1000, 0.01)

		pid, _ := os.ReadFile(pidFile)
		if state := processState(strings.TrimSpace(string(pid))); state != "" && state != "Z" {
			t.Errorf("the command's child is left in state %s", state)
		}
	}
}

// processState returns the letter that ps would show, or "" if there is no such process.
func processState(pid string) string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, rest, _ := strings.Cut(string(stat), ") ")
	return rest[:min(1, len(rest))]
}

func TestRecordLeavesNothingWhenKilled(t *testing.T) {
	testbed.NeedRoot(t)
	program := pathsProgram(t, testbed.Native)
	target := startWaiter(t, program, "await", "0", "calls", "1000")
	pid := strconv.Itoa(target.Process.Pid)
	code := func() string {
		maps, _ := os.ReadFile("/proc/" + pid + "/maps")
		var start, end int64
		for line := range strings.Lines(string(maps)) {
			if strings.Contains(line, " r-xp ") && strings.Contains(line, program) {
				_, _ = fmt.Sscanf(line, "%x-%x", &start, &end) // no code at all never changes
			}
		}
		memory, _ := os.Open("/proc/" + pid + "/mem")
		defer memory.Close()
		text := make([]byte, end-start)
		n, _ := memory.ReadAt(text, start)
		return string(text[:n])
	}

	original, dir := code(), t.TempDir()
	agent := startControlled(t, "record", "--count", "counted", "-o", filepath.Join(dir, "p"), "-p", pid)
	if code() == original {
		t.Fatal("no breakpoint was set")
	}
	if err := agent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the breakpoint has gone", func() bool { return code() == original })

	target.stdin.Close()
	if err := target.Wait(); err != nil {
		t.Errorf("the target: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRecordRefusesRatherThanLacksDescriptors(t *testing.T) {
	testbed.NeedRoot(t)
	const script = `ulimit -n "$1"; exec "$0" record -e cpu-clock --count malloc -o "$2" -- true`
	for limit := 16; limit < 80; limit += 7 {
		result := testbed.Capture(t, shell(script, testbed.Cacheprof(t, testbed.Native), strconv.Itoa(limit), filepath.Join(t.TempDir(), "p")))
		if result.Status > 1 || strings.Contains(result.Stderr, "unavailable") || result.Status == 1 && !strings.Contains(result.Stderr, "raise ulimit") {
			t.Errorf("with %d descriptors: %+v", limit, result)
		}
	}
}

func TestRecordNeedsRoot(t *testing.T) {
	result := testbed.Capture(t, testbed.Unprivileged(t, "record", "--", "echo", "ran"))
	if result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "root") {
		t.Errorf("%+v", result)
	}
}

// The agent is in a container, and its command in another inside that.
func TestRecordInNestedPIDNamespaces(t *testing.T) {
	testbed.NeedRoot(t)
	testbed.Need(t, "unshare")
	program, path := pathsProgram(t, testbed.Native), filepath.Join(t.TempDir(), "profile.pb.gz")
	script := `unshare -pf --mount-proc "$0" record -e page-faults --count counted -o "$2" -- sh -c '"$0" faults 1000; unshare -pf "$0" faults 1000 calls 40' "$1"`
	testbed.Capture(t, shell(script, testbed.Cacheprof(t, testbed.Native), program, path)).Succeeded(t)
	readColumn(t, path, "page-faults").under("touch_fresh;touch").wantTotal(2000, 0.01)
	readColumn(t, path, "calls").under("call;counted").wantTotal(40, 0)
}
