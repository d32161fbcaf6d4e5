package agent_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/agent/labeler"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// phases is the labeler of testdata/phases.c.
type phases struct {
	phase, text uint64
	samples     atomic.Int64 // that had a text
}

func (p *phases) Variables() []labeler.Variable {
	return []labeler.Variable{{Address: p.text, Indirect: true, Offset: 5, Text: true}, {Address: p.phase}}
}

func (p *phases) Labels(values [][]byte, _ time.Duration) labeler.Labels {
	if len(values[0]) > 0 {
		p.samples.Add(1)
	}
	labels := labeler.Labels{{Key: "text", Value: string(values[0])}}
	if len(values[1]) == 4 {
		labels[1] = labeler.Label{Key: "phase", Value: fmt.Sprint(binary.NativeEndian.Uint32(values[1]))}
	}
	return labels
}

func (*phases) Data(uint64) (string, uint64, uint64) { return "", 0, 0 }

func (*phases) Flush() []string { return []string{"a warning"} }

func TestLabelsAreThoseOfTheMomentOfTheSample(t *testing.T) {
	testbed.NeedRoot(t)
	program := testbed.CC(t, testbed.Native, "testdata/phases.c")
	both := []string{"with_text[1] [hello]", "without_text[2] []"}
	for name, c := range map[string]struct {
		args  []string
		late  bool
		want  []string
		early []string // what the first samples may be
	}{
		"found at the attach": {want: both},
		"found at a sample":   {late: true, want: both, early: []string{"with_text[] []", "without_text[] []"}},
		"unmapped":            {args: []string{"unmap"}, want: both[:1], early: []string{"with_text[1] []"}},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(program, c.args...)
			stdin, _ := cmd.StdinPipe()
			stdout, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() {
				stdin.Close()
				_ = cmd.Wait()
			}()
			var p phases
			if _, err := fmt.Fscan(stdout, &p.phase, &p.text); err != nil {
				t.Fatal(err)
			}

			var ready atomic.Bool
			ready.Store(!c.late)
			ctx := labeler.With(t.Context(), func(int) labeler.Labeler {
				if !ready.Load() {
					return nil
				}
				return &p
			})
			recording, err := agent.Record(ctx, agent.Process(cmd.Process.Pid), agent.RecordOptions{})
			if err != nil {
				t.Fatal(err)
			}
			ready.Store(true)
			for deadline := time.Now().Add(time.Minute); p.samples.Load() < 100 && time.Now().Before(deadline); {
				time.Sleep(10 * time.Millisecond)
			}
			profile, outcome, err := recording.Stop(t.Context())
			if err != nil || !slices.Contains(outcome.Warnings, "a warning") {
				t.Fatalf("%v, with the warnings %q", err, outcome.Warnings)
			}

			seen := map[string]bool{}
			for _, s := range profile.Sample {
				leaf := functions(s)[0]
				if leaf == "with_text" || leaf == "without_text" {
					seen[fmt.Sprint(leaf, s.Label["phase"], s.Label["text"])] = true
				}
			}
			for _, early := range c.early {
				delete(seen, early)
			}
			if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, c.want) {
				t.Errorf("the samples are %q, want %q", got, c.want)
			}
		})
	}
}
