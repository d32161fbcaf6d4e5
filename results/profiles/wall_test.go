package profiles

import (
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/render"
)

func TestIdleThreadsDoNotDrownTheWallSummary(t *testing.T) {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu-clock"}, {Type: "page-faults"}}}
	if WallSummary(p) != nil {
		t.Error("a profile without off-cpu has a summary")
	}
	p.SampleType[1].Type = OffCPU
	add := func(pid int64, running, waiting time.Duration, state, activity, function string) {
		s := &profile.Sample{
			Value:    []int64{int64(running), int64(waiting)},
			Label:    map[string][]string{LabelState: {state}, LabelActivity: {activity}, "comm": {"worker"}},
			NumLabel: map[string][]int64{"pid": {pid}},
		}
		for _, frame := range [][2]string{{"[kernel.kallsyms]", "futex_wait"}, {"/lib/libc.so.6", "sem_wait"}, {"/bin/server", function}} {
			s.Location = append(s.Location, &profile.Location{
				Mapping: &profile.Mapping{File: frame[0]},
				Line:    []profile.Line{{Function: &profile.Function{Name: frame[1]}}},
			})
		}
		p.Sample = append(p.Sample, s)
	}
	add(0, time.Minute, 0, "", "", "do_idle")
	add(7, time.Second, 0, "", "", "work")
	add(7, 0, 2*time.Second, Runnable, Active, "work")
	add(7, 0, 7*time.Second, Blocked, Active, "take_lock")
	add(7, 0, 50*time.Second, Blocked, Idle, "await_job")

	var text strings.Builder
	if err := WallSummary(p).WriteText(&text, render.Terminal); err != nil {
		t.Fatal(err)
	}
	const want = `Of 10 s of the threads' time, 10.0% was running, 20.0% waiting for a CPU and 70.0% blocked.

blocked in  time  mostly in the kernel's  mostly thread
take_lock    7 s  futex_wait              worker

Threads that hardly ran are idle or stuck, and their 50 s is counted apart.

idle in    time  mostly in the kernel's  mostly thread
await_job  50 s  futex_wait              worker
`
	if text.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &text, want)
	}
}
