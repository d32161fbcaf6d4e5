package agent

import (
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/stacks"
	"github.com/cacheprof/cacheprof/results/profiles"
)

// maxHeldWaits bounds the memory of threadTimes. Past it, threads are judged by their time so far.
const maxHeldWaits = 1 << 18

// threadTimes holds waits back until it is known which threads were idle. The profile has no
// thread IDs, so nothing could tell that later. The zero value is empty.
type threadTimes struct {
	threads map[int]threadTime // by TID
	waits   map[heldWait]int64
}

type threadTime struct{ running, blocked int64 }

type heldWait struct {
	tid int
	row stacks.Row
}

func (t *threadTimes) addRunning(in *interval, tid int, running time.Duration) {
	t.addTime(in, tid, int64(running), 0)
}

func (t *threadTimes) addWait(
	in *interval, tid int, frames []stacks.Frame, labels stacks.Labels, blocked, runnable int64,
) {
	t.addTime(in, tid, 0, blocked)
	hold := func(state string, weight int64) {
		if weight > 0 {
			labels.State, labels.Activity = state, profiles.Active
			t.waits[heldWait{tid, in.sums.Row(frames, labels)}] += weight
		}
	}
	hold(profiles.Blocked, blocked)
	hold(profiles.Runnable, runnable)
}

func (t *threadTimes) addTime(in *interval, tid int, running, blocked int64) {
	if len(t.waits)+len(t.threads) >= maxHeldWaits {
		t.flush(in)
	}
	if t.threads == nil {
		t.threads, t.waits = map[int]threadTime{}, map[heldWait]int64{}
	}
	before := t.threads[tid]
	t.threads[tid] = threadTime{before.running + running, before.blocked + blocked}
}

// flush adds the waits to the interval's sums.
func (t *threadTimes) flush(in *interval) {
	column := in.column(offCPU).index
	for wait, weight := range t.waits {
		row := wait.row
		if thread := t.threads[wait.tid]; 100*thread.running < profiles.IdlePercent*thread.blocked {
			row = in.sums.Relabel(row, func(labels *stacks.Labels) { labels.Activity = profiles.Idle })
		}
		in.sums.Add(row, column, weight)
	}
	*t = threadTimes{}
}
