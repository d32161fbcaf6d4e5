package agent

import "time"

// throttling estimates what a hardware counter misses while the kernel has stopped it, from the
// rate of its last few samples.
type throttling struct {
	events, nanoseconds float64       // of recent samples
	since               uint64        // or 0 while it runs
	inTarget            bool          // the overflow that stopped it was a sample
	pause               time.Duration // which the next sample's duration will include
}

func (t *throttling) observe(weight int64, duration time.Duration) {
	const decay = 0.875
	t.events = decay*t.events + float64(weight)
	t.nanoseconds = decay*t.nanoseconds + float64(max(duration-t.pause, 0))
	t.pause = 0
	t.inTarget = t.since != 0 // the kernel's record comes just before the sample
}

func (t *throttling) stop(now uint64) {
	t.since, t.inTarget = now, false
}

// restart returns the events that the target is estimated to have had since stop.
func (t *throttling) restart(now uint64) int64 {
	since := t.since
	t.since = 0
	if since == 0 || !t.inTarget || t.nanoseconds == 0 {
		return 0
	}
	// The next tick restarts a counter, unless recording has been paused.
	const longestTick = 10 * time.Millisecond
	t.pause = min(time.Duration(now-since), longestTick)
	return int64(t.events / t.nanoseconds * float64(t.pause))
}
