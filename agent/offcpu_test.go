package agent_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/agent/labeler"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// A waiter is a running testdata/waits.c.
type waiter struct {
	pid    int
	rounds uint64 // its address
	input  io.Writer
	output *bufio.Scanner
}

func startWaiter(t *testing.T, program string) waiter {
	t.Helper()
	cmd := exec.Command(program)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	w := waiter{pid: cmd.Process.Pid, input: input, output: bufio.NewScanner(output)}
	w.output.Scan()
	w.rounds, _ = strconv.ParseUint(w.output.Text(), 0, 64)
	return w
}

// work returns the times that the threads measured.
func (w waiter) work() map[string]time.Duration {
	measured := map[string]time.Duration{}
	fmt.Fprint(w.input, ".")
	for w.output.Scan() && w.output.Text() != "done" {
		var name string
		var value time.Duration
		_, _ = fmt.Sscan(w.output.Text(), &name, &value)
		measured[name] = value
	}
	return measured
}

// timeOf sums a sample type over the samples that have all of some functions and LABEL=VALUE pairs.
func timeOf(p *profile.Profile, sampleType string, conditions ...string) (sum time.Duration) {
	column, _ := p.SampleIndexByName(sampleType)
	for _, s := range p.Sample {
		fails := func(condition string) bool {
			if key, value, isLabel := strings.Cut(condition, "="); isLabel {
				return !s.HasLabel(key, value)
			}
			return !slices.Contains(functions(s), condition)
		}
		if !slices.ContainsFunc(conditions, fails) {
			sum += time.Duration(s.Value[column])
		}
	}
	return sum
}

func wantBetween(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	t.Logf("%s: %v, in [%v, %v]", what, got, least, most)
	if got < least || got > most {
		t.Errorf("%s is out of range", what)
	}
}

func recordWall(t *testing.T, pid int, l labeler.Labeler) *agent.Recording {
	t.Helper()
	ctx := labeler.With(t.Context(), func(int) labeler.Labeler { return l })
	recording, err := agent.Record(ctx, agent.Process(pid), agent.RecordOptions{Wall: true, Paused: true, Frequency: 4000})
	if err != nil {
		t.Fatal(err)
	}
	return recording
}

// enabledFor runs f with recording enabled, and returns the bounds of the time for which it was.
func enabledFor(t *testing.T, recording *agent.Recording, f func()) (least, most time.Duration) {
	t.Helper()
	before := time.Now()
	if err := recording.Enable(); err != nil {
		t.Fatal(err)
	}
	start := time.Now()
	f()
	least = time.Since(start)
	if err := recording.Disable(); err != nil {
		t.Fatal(err)
	}
	return least, time.Since(before)
}

func stop(t *testing.T, recording *agent.Recording) *profile.Profile {
	t.Helper()
	p, outcome, err := recording.Stop(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Log(outcome.Summary, outcome.Warnings)
	if slices.Contains(outcome.Warnings, "cpu-clock: there are no samples; run for longer") {
		t.Error("a target that sleeps is no cause for a warning")
	}
	return p
}

func TestWallTimeAddsUpToEachThreadsLife(t *testing.T) {
	testbed.NeedRoot(t)
	program := testbed.CC(t, testbed.Native, "testdata/waits.c", "-pthread")
	target := startWaiter(t, program)
	startWaiter(t, program) // whose threads would double those of the target
	recording := recordWall(t, target.pid, nil)
	var measured map[string]time.Duration
	least, most := enabledFor(t, recording, func() { measured = target.work() })
	p := stop(t, recording)

	// A host that takes a virtual CPU away makes timers late. That time is of no known thread.
	lost := timeOf(p, "cpu-clock", "[lost]")
	wall := func(conditions ...string) time.Duration {
		return timeOf(p, "cpu-clock", conditions...) + timeOf(p, "off-cpu", conditions...)
	}
	wantBetween(t, "asleep", wall("comm=asleep"), least*97/100, most*103/100)
	wantBetween(t, "main", wall("main"), least*97/100-lost, most*103/100)
	for _, thread := range []string{"napper", "rival1", "rival2"} {
		life := measured[thread]
		wantBetween(t, thread, wall("comm="+thread), life*97/100-lost, life*103/100)
	}

	wantBetween(t, "the whole stack of the sleeper",
		timeOf(p, "off-cpu", "never_woken", "state=blocked", "activity=idle"), least*97/100, most)
	wantBetween(t, "truncated stacks", timeOf(p, "off-cpu", "[truncated]", "state=blocked"), 0, 0)

	// One rival or the other is always waiting, from when the second has started.
	together := measured["rival1"] + measured["rival2"] - most
	wantBetween(t, "the rivals' wait for a CPU", timeOf(p, "off-cpu", "rival", "state=runnable", "activity=active"), together*9/10, 2*most)

	wantBetween(t, "the long nap", timeOf(p, "off-cpu", "long_nap", "state=blocked"), 59*time.Millisecond, measured["long_nap"]+time.Millisecond)
	for _, nap := range []string{"short_nap", "longer_nap"} {
		margin := measured["napper"] * 7 / 100 // five standard deviations
		wantBetween(t, nap, timeOf(p, "off-cpu", nap), measured[nap]-margin-lost, measured[nap]+margin)
	}
}

func TestWallTimeLeavesOutPausesAndHasLabels(t *testing.T) {
	testbed.NeedRoot(t)
	target := startWaiter(t, testbed.CC(t, testbed.Native, "testdata/waits.c", "-pthread"))
	recording := recordWall(t, target.pid, &phases{phase: target.rounds})
	nap := func() { time.Sleep(100 * time.Millisecond) }
	nap()
	least1, most1 := enabledFor(t, recording, nap)
	target.work() // which ends the main thread's wait
	least2, most2 := enabledFor(t, recording, nap)
	nap()
	p := stop(t, recording)

	for _, function := range []string{"never_woken", "main"} {
		wantBetween(t, function, timeOf(p, "off-cpu", function), (least1+least2)*97/100, most1+most2)
	}
	// The kernel copies the label of the first wait, and the agent reads that of the unfinished one.
	wantBetween(t, "the first wait", timeOf(p, "off-cpu", "await_byte", "phase=0"), least1*97/100, most1)
	wantBetween(t, "the second wait", timeOf(p, "off-cpu", "main", "phase=1"), least2*97/100, most2)
	wantBetween(t, "the work of the pause", timeOf(p, "off-cpu", "napper"), 0, 0)
}

func TestASleeperInCHasItsGoCallers(t *testing.T) {
	testbed.NeedRoot(t)
	program := filepath.Join(t.TempDir(), "sleeper")
	testbed.Capture(t, exec.Command("go", "build", "-o", program, "testdata/sleeper.go")).Succeeded(t)
	recording := recordWall(t, startWaiter(t, program).pid, nil)
	least, most := enabledFor(t, recording, func() { time.Sleep(100 * time.Millisecond) })
	p := stop(t, recording)

	wantBetween(t, "the wait", timeOf(p, "off-cpu", "await_end", "main.main", "runtime.main"), least*97/100, most)
	wantBetween(t, "truncated stacks of sleepers", timeOf(p, "off-cpu", "[truncated]", "state=blocked"), 0, 0)
}
