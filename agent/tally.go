package agent

import (
	"fmt"

	"github.com/cacheprof/cacheprof/probes/events"
)

// A tally says how well one event's samples account for its count.
type tally struct {
	*sampler
	count     events.Count
	dropped   int64   // samples that the ring had no room for
	lostShare float64 // of the count, under [lost]
}

// A share of lost events or truncated stacks above these gets a warning.
const (
	notableLoss       = 0.03
	notableTruncation = 0.05
)

// throttled reports whether the kernel has lowered its limit below the event's rate since the start.
func (t tally) throttled() bool {
	return (t.event.Hardware() || t.event.Clock()) && kernelRateLimit() < t.frequency
}

// summary gives the mean period in the words that package hot reads.
func (t tally) summary() string {
	if t.count.Unavailable != "" {
		return fmt.Sprintf("%s: unavailable, %s", t.event.Name, t.count.Unavailable)
	}
	source := "kernel"
	if t.event.Hardware() {
		source = "pmu"
	}
	text := fmt.Sprintf("%s: %s, %d samples, mean period %d, %d truncated, %d dropped, %.1f%% lost",
		t.event.Name, source, t.samples, int64(float64(t.meanPeriod())/t.count.Running), t.truncated, t.dropped, 100*t.lostShare)
	if t.count.Running < 1 {
		text += fmt.Sprintf(", scaled from %.1f%% of the time", 100*t.count.Running)
	}
	return text
}

func (t tally) warnings() (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, t.event.Name+": "+fmt.Sprintf(format, args...))
	}
	switch lost := 100 * t.lostShare; {
	case t.count.Unavailable != "":
		warn("%s", t.count.Unavailable)
	case t.dropped > 0:
		warn("%d samples came faster than they could be read, and %.1f%% of the total is under [lost]; lower -F", t.dropped, lost)
	case t.samples == 0 && lost > 0:
		warn("it was counted but never sampled, so all of it is under [lost]; run for longer, or raise -F")
	case t.lostShare > notableLoss:
		warn("%.1f%% of the total is under [lost]: threads ended before their first sample, or samples were throttled or late", lost)
	}
	if t.throttled() {
		effect := "so the total is too low"
		if t.event.Clock() {
			effect = "and the time without samples is under [lost]"
		}
		warn("the kernel throttled sampling to %d Hz during the run, %s; lower -F", kernelRateLimit(), effect)
	}
	if share := float64(t.truncated) / float64(max(t.samples, 1)); share > notableTruncation && t.truncated > 1 {
		warn("%.0f%% of the stacks could not be followed to their start, and are rooted at [truncated]", 100*share)
	}
	return warnings
}
