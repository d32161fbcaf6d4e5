package agent_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func functions(sample *profile.Sample) (names []string) {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			names = append(names, line.Function.Name)
		}
	}
	return names
}

// work returns its own stack, as far as its caller.
//
//go:noinline
func work(duration time.Duration) []uint64 {
	for start := time.Now(); time.Since(start) < duration; {
		runtime.KeepAlive(start)
	}
	return callers()
}

//go:noinline
func callers() []uint64 {
	var pcs [2]uintptr
	runtime.Callers(2, pcs[:])
	return []uint64{uint64(pcs[0]), uint64(pcs[1])}
}

func TestAddedStacksJoinTheSampledOnes(t *testing.T) {
	testbed.NeedRoot(t)
	recording, err := agent.Record(t.Context(), agent.Process(os.Getpid()), agent.RecordOptions{})
	if err != nil {
		t.Fatal(err)
	}
	types, samples := []agent.ValueType{{Name: "loads", Unit: "count"}}, []agent.Sample{{PCs: work(200 * time.Millisecond), Values: []int64{21}}}
	for range 2 {
		if err := recording.Add(os.Getpid(), types, samples); err != nil {
			t.Error(err)
		}
	}
	if recording.Add(os.Getpid(), nil, samples) == nil {
		t.Error("a value without a type was accepted")
	}
	p, _, err := recording.Stop(t.Context())
	if err != nil {
		t.Fatal(err)
	}

	loads := len(p.SampleType) - 1
	added := slices.DeleteFunc(p.Sample, func(s *profile.Sample) bool { return s.Value[loads] == 0 })
	const prefix = "github.com/cacheprof/cacheprof/agent_test."
	want := []string{prefix + "work", prefix + t.Name(), "testing.tRunner"}
	if len(added) != 1 {
		t.Fatalf("%d stacks have loads", len(added))
	}
	if got := functions(added[0]); added[0].Value[loads] != 42 || !slices.Equal(got[:min(3, len(got))], want) {
		t.Errorf("got %v under %v, want 42 loads under %v", added[0].Value, got, want)
	}

	if _, _, err := recording.Stop(t.Context()); err == nil || recording.Enable() == nil || recording.Add(os.Getpid(), types, samples) == nil {
		t.Error("a recording could be used after Stop")
	}
}

func TestRecordingsLeakNoDescriptors(t *testing.T) {
	testbed.NeedRoot(t)
	var open []int
	for range 3 {
		recording, err := agent.Record(t.Context(), agent.Command(exec.Command("sh", "-c", "ls >/dev/null"), numa.Binding{}), agent.RecordOptions{})
		if err != nil {
			t.Fatal(err)
		}
		recording.Wait(t.Context())
		if _, _, err := recording.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := agent.Record(t.Context(), agent.Command(exec.Command("true"), numa.Binding{}), agent.RecordOptions{Count: []string{"no_such_function"}}); err == nil {
			t.Fatal("an unknown function was accepted")
		}
		descriptors, _ := os.ReadDir("/proc/self/fd")
		open = append(open, len(descriptors))
	}
	if open[2] > open[0] {
		t.Errorf("descriptors after each round: %v", open)
	}
}

func TestADoneContextStartsNoCommand(t *testing.T) {
	testbed.NeedRoot(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	witness := filepath.Join(t.TempDir(), "ran")
	_, err := agent.Record(ctx, agent.Command(exec.Command("touch", witness), numa.Binding{}), agent.RecordOptions{})
	if _, missing := os.Stat(witness); !errors.Is(err, context.Canceled) || missing == nil {
		t.Errorf("Record gave %v, and the command's file %v", err, missing)
	}
}

func TestADoneContextCostsOnlySourceLines(t *testing.T) {
	testbed.NeedRoot(t)
	program := testbed.CC(t, testbed.Native, "../test/e2e/testdata/paths.c", "-g", "-pthread")
	recording, err := agent.Record(t.Context(), agent.Command(exec.Command(program, "spin", "100"), numa.Binding{}), agent.RecordOptions{})
	if err != nil {
		t.Fatal(err)
	}
	recording.Wait(t.Context())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, outcome, err := recording.Stop(ctx)
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(p.Function, func(f *profile.Function) bool { return f.Name == "spin_until" })
	if i < 0 || p.Function[i].Filename != "" || !strings.Contains(strings.Join(outcome.Warnings, "\n"), "missing for "+program) {
		t.Errorf("warnings %q, and the profile:\n%s", outcome.Warnings, p)
	}
}

// The examples need root, and go test cannot skip one that states its output.
func TestExamples(t *testing.T) {
	testbed.NeedRoot(t)
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	stdout := os.Stdout
	os.Stdout = output
	Example()
	ExampleCount()
	os.Stdout = stdout

	const want = "page-faults and 100 calls until exit status 0\ntask-clock true\n"
	if got, _ := os.ReadFile(output.Name()); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
