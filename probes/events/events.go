// Package events says what an event's name means on this CPU, and whether it works here.
//
// perf's generic names mislead on most servers, so the portable names go through a
// recipe for the CPU family. And an event that opens may still never count or never
// fire, so [Event.Check] and [Event.CheckSampling] try it on a few milliseconds of
// known work, once in a process.
package events

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// Event is something to count: one or more of the kernel's events, which add up.
type Event struct {
	Name string

	kind     string // the main spelling of a portable or generic name
	codes    []perfevent.Code
	hardware bool
	address  bool   // the hardware can give a sample's data address
	partial  bool   // some kinds of core lack it
	basis    string // what vouches for the codes
	caveat   string
	witness  *Event // dead whenever the PMU's memory events are
	missing  error  // why this host has no codes for it
}

// Scope is where an event counts: a thread (PID; 0 is the calling one) on any CPU
// (CPU -1), everything on one CPU (PID -1), or a Cgroup on one CPU. Inherit takes in
// the threads and processes started later.
type Scope = perfevent.Scope

// ThisThread is the scope of the calling thread, to which the goroutine should be locked.
func ThisThread() Scope { return Scope{CPU: -1} }

func (e Event) lacking(reason error) Event {
	e.codes, e.missing = nil, reason
	return e
}

// Hardware reports whether a PMU counts the event, rather than the kernel.
func (e Event) Hardware() bool { return e.hardware }

// Clock reports whether the event's values are nanoseconds.
func (e Event) Clock() bool { return e.kind == "cpu-clock" || e.kind == "task-clock" }

// HasAddress reports whether samples may carry a data address. An address of 0 is none.
func (e Event) HasAddress() bool {
	return e.address || strings.HasSuffix(e.kind, "or-faults") || e.kind == "page-faults"
}

// Codes returns the kernel's events that add up to e. It is for package counters.
func (e Event) Codes() []perfevent.Code { return slices.Clone(e.codes) }

// Partial reports whether the event counts on only some kinds of this host's cores.
func (e Event) Partial() bool { return e.partial }

// Ratio is the same for the two sides of a ratio, which should be counted together, and otherwise differs.
func (e Event) Ratio() string {
	switch e.kind {
	case "instructions":
		return "cycles"
	case remoteDRAM:
		return localDRAM
	case "cache-misses":
		return "cache-references"
	case "branch-misses":
		return "branches"
	case "":
		return e.Name
	}
	// Such as LLC-load-misses and LLC-loads.
	return strings.NewReplacer("prefetch-misses", "prefetches", "-misses", "s").Replace(e.kind)
}

// Note says how the event's counts differ from what its name promises, if they do.
func (e Event) Note() string {
	var notes []string
	if e.caveat != "" {
		notes = append(notes, e.caveat)
	}
	if e.partial {
		notes = append(notes, "only on CPUs "+e.codes[0].CPUs)
	}
	// A clock's count ignores privilege levels.
	if len(e.codes) > 0 && perfevent.UserOnly() && e.codes[0].Exclude == 0 && !e.Clock() {
		notes = append(notes, "user code only: counting the kernel needs root")
	}
	return strings.Join(notes, "; ")
}

// Encoding describes what is asked of the kernel, and what vouches for it.
func (e Event) Encoding() string {
	if e.missing != nil {
		return "none"
	}
	terms := make([]string, len(e.codes))
	for i, c := range e.codes {
		terms[i] = strings.TrimSpace(fmt.Sprintf("%s type %d config %#x", c.PMU, c.Type, c.Config))
		if c.Config1|c.Config2 != 0 {
			terms[i] += fmt.Sprintf(" config1 %#x config2 %#x", c.Config1, c.Config2)
		}
	}
	text := strings.Join(terms, " + ") + ", " + e.basis
	if e.caveat != "" {
		text += "; " + e.caveat
	}
	return text
}
