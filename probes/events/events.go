// Package events says what an event's name means on this CPU, and whether it works here.
// Package agent counts and samples events.
//
// perf's generic names mislead on most servers, so the portable names go through a
// recipe for the CPU family. And an event that opens may still never count or never
// fire, so [Event.Check] and [Event.CheckSampling] try it on a few milliseconds of
// known work, once in a process.
package events

import (
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// Event is something to count. Get one from [Parse], [Defaults] or [Portable].
type Event struct {
	Name string

	sealed
}

type sealed = perfevent.Sealed

// Parse resolves lists such as "cycles:u,r0843,cpu/event=0x43,umask=8/" on this host.
// It fails only on a name that means nothing. An event that the host lacks is
// returned, and its [Event.Check] says why.
func Parse(lists ...string) ([]Event, error) {
	resolved, err := thisMachine().parse(lists...)
	return public(resolved), err
}

// Defaults returns the events that are counted when the user names none.
func Defaults() []Event {
	return public(thisMachine().named("task-clock", "cycles", "instructions", llcLoads, llcMisses))
}

// Portable returns the hardware events that mean the same on every CPU.
func Portable() []Event { return public(thisMachine().named(portableNames()...)) }

func public(resolved []perfevent.Event) (events []Event) {
	for _, e := range resolved {
		events = append(events, Event{e.Name, perfevent.Seal(e)})
	}
	return events
}

// Hardware reports whether a PMU counts the event, rather than the kernel.
func (e Event) Hardware() bool { return perfevent.Unseal(e).Hardware }

// Clock reports whether the event's values are nanoseconds.
func (e Event) Clock() bool { return perfevent.Unseal(e).Clock() }

// HasAddress reports whether samples may carry a data address.
func (e Event) HasAddress() bool { return perfevent.Unseal(e).HasAddress() }

// Encoding describes, for people, what is asked of the kernel and what vouches for it.
func (e Event) Encoding() string { return perfevent.Unseal(e).Encoding() }

// Check says why this host cannot count the event, if it cannot.
func (e Event) Check() error { return perfevent.Unseal(e).Check() }

// CheckSampling says why this host cannot sample the event, if it cannot.
func (e Event) CheckSampling() error { return perfevent.Unseal(e).CheckSampling() }

// Count is how often one event happened.
type Count struct {
	Event    string `json:"event"`
	Hardware bool   `json:"hardware,omitempty"`
	// Value is scaled up for the time in which the event had no counter. Clocks are in nanoseconds.
	Value float64 `json:"value"`
	// Running is the share of the time in which it had one.
	Running float64 `json:"running"`
	// Unavailable is the reason why there is no value.
	Unavailable string `json:"unavailable,omitempty"`
	// Note tells how the value differs from what the name promises.
	Note string `json:"note,omitempty"`
}
