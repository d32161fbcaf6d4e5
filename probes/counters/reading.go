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
	plan *plan
	raw  []rawCount // by scope, and then by slot
}

// A rawCount is one counter on one scope, as the kernel gives it. Times are nanoseconds.
type rawCount struct {
	value, enabled, running int64
	perCPU                  bool
}

// Add returns the sum of two readings of Sets with the same events.
func (r Reading) Add(other Reading) Reading { return r.plus(1, other) }

// Sub returns what was counted since an earlier reading.
func (r Reading) Sub(earlier Reading) Reading { return r.plus(-1, earlier) }

func (r Reading) plus(sign int64, other Reading) Reading {
	sum := Reading{plan: cmp.Or(r.plan, other.plan), raw: make([]rawCount, max(len(r.raw), len(other.raw)))}
	copy(sum.raw, r.raw)
	for i, o := range other.raw {
		c := &sum.raw[i]
		c.value += sign * o.value
		c.enabled += sign * o.enabled
		c.running += sign * o.running
		c.perCPU = c.perCPU || o.perCPU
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
	if e.err != nil {
		c.Unavailable = e.err.Error()
		return c
	}
	value, running := r.scale(e.slots, e.Partial)
	var err error
	switch {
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

// scale estimates an event's total, and the share of it that was really counted.
//
// Each scope is scaled before they are added. Their rates can differ without limit, so one's time
// on a counter says nothing about the events that another has missed.
func (r Reading) scale(slots [][]int, partial bool) (value, share float64) {
	var counted, enabled, running, neverRunning float64
	for scope := range slices.Chunk(r.raw, r.plan.slots) {
		c := sumOnScope(scope, slots, partial)
		switch {
		case c.running == 0:
			neverRunning += c.enabled
			continue
		case c.running >= fullTime*c.enabled:
			c.enabled = c.running
		}
		value += c.value * c.enabled / c.running
		counted += c.value
		enabled += c.enabled
		running += c.running
	}

	switch {
	case running == 0 && (partial || neverRunning > 0):
		return 0, 0
	case running == 0:
		return 0, 1 // a thread that slept throughout
	case value == 0:
		return 0, running / (enabled + neverRunning)
	}
	// A scope that never had a counter is taken to be like the rest.
	value *= (enabled + neverRunning) / enabled
	return math.Round(value), counted / value
}

type scopeCount struct{ value, enabled, running float64 }

// sumOnScope adds up an event's slots on one scope.
func sumOnScope(scope []rawCount, slots [][]int, partial bool) (sum scopeCount) {
	perCPU := false
	for _, terms := range slots {
		// The terms of a sum ran for different times if they did not fit in one group.
		byRunning := func(a, b int) int { return cmp.Compare(scope[a].running, scope[b].running) }
		least := scope[slices.MinFunc(terms, byRunning)]
		for _, slot := range terms {
			if c := scope[slot]; c.running > 0 {
				sum.value += float64(c.value) * (float64(least.running) / float64(c.running))
			}
		}
		// On a hybrid CPU, a thread is enabled on every PMU at once, and runs on one at a time.
		sum.running += float64(least.running)
		sum.enabled = max(sum.enabled, float64(least.enabled))
		perCPU = perCPU || least.perCPU
	}
	if partial && !perCPU { // its time on kinds of core that lack the event is not to be made up for
		sum.enabled = sum.running
	}
	return sum
}
