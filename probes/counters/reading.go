package counters

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// Reading is the raw state of a [Set], or the difference or sum of such states.
// The zero Reading is nothing counted, and goes with any Set.
type Reading struct {
	plan    *plan
	tallies []tally // by slot
}

// tally is one counter over all scopes. Times are nanoseconds.
type tally struct {
	value, running int64
	// On a hybrid CPU a thread's time is enabled on every PMU at once, and a CPU's only on its own.
	taskEnabled, cpuEnabled int64
}

// Add returns the sum of two readings of one Set.
func (r Reading) Add(other Reading) Reading { return r.plus(1, other) }

// Sub returns what was counted since an earlier reading.
func (r Reading) Sub(earlier Reading) Reading { return r.plus(-1, earlier) }

func (r Reading) plus(sign int64, other Reading) Reading {
	sum := Reading{plan: cmp.Or(r.plan, other.plan), tallies: make([]tally, max(len(r.tallies), len(other.tallies)))}
	copy(sum.tallies, r.tallies)
	for i, o := range other.tallies {
		t := &sum.tallies[i]
		t.value += sign * o.value
		t.running += sign * o.running
		t.taskEnabled += sign * o.taskEnabled
		t.cpuEnabled += sign * o.cpuEnabled
	}
	return sum
}

// Counts returns one count for each event of the Set, in order.
func (r Reading) Counts() []events.Count {
	if r.plan == nil {
		return nil
	}
	counts := make([]events.Count, len(r.plan.events))
	for i, e := range r.plan.events {
		counts[i] = r.count(e)
	}
	return counts
}

func (r Reading) count(e planned) events.Count {
	c := events.Count{Event: e.Name, Hardware: e.Hardware}
	value, running := r.scale(e.slots, e.Partial)
	err := e.err
	switch {
	case err != nil:
	case running == 0 && e.Partial:
		c.Unavailable = "the work never ran on a core that has the event"
		return c
	case running == 0:
		err = perfevent.ErrNeverScheduled
	case value == 0:
		err = e.CheckZero()
	}
	if err != nil {
		c.Unavailable = err.Error()
		return c
	}

	notes := []string{e.Note()}
	if e.apart && running < 1 {
		notes = append(notes, "counted at other times than the rest of its ratio, for lack of free counters")
	}
	c.Value, c.Running = value, running
	c.Note = strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
	return c
}

// fullTime is a share of running time that counts as all of it. The PMUs of a hybrid
// CPU are switched one after the other, so their times never add up exactly.
const fullTime = 0.999

// scale adds up an event's slots and makes up for the time in which they had no counter.
func (r Reading) scale(slots [][]int, partial bool) (value, share float64) {
	var running, taskEnabled, cpuEnabled float64
	for _, terms := range slots {
		// The terms of a sum ran for different times if they did not fit in one group.
		least := r.tallies[slices.MinFunc(terms, func(a, b int) int { return cmp.Compare(r.tallies[a].running, r.tallies[b].running) })]
		for _, slot := range terms {
			if t := r.tallies[slot]; t.running > 0 {
				value += float64(t.value) * (float64(least.running) / float64(t.running))
			}
		}
		running += float64(least.running)
		taskEnabled = max(taskEnabled, float64(least.taskEnabled))
		cpuEnabled += float64(least.cpuEnabled)
	}
	enabled := taskEnabled + cpuEnabled
	switch {
	case partial && running == 0:
		return 0, 0
	case partial && taskEnabled > 0, running >= fullTime*enabled: // a thread's time on other kinds of core is not to be made up for
		return math.Round(value), 1
	case running == 0:
		return 0, 0
	}
	return math.Round(value * enabled / running), running / enabled
}
