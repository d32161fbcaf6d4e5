package perfevent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Event is what a name means on this host: one or more of the kernel's events, which add up.
type Event struct {
	Name          string
	Kind          string // the main spelling of a portable or generic name
	Codes         []Code
	Hardware      bool
	Address       bool   // the hardware can give a sample's data address
	Partial       bool   // some kinds of core lack it
	Basis         string // what vouches for the codes
	Caveat        string
	Partner       string // the other side of its ratio, if that is the side that names the ratio
	CausedByTrial bool   // a trial's work must cause it
	Remote        bool   // only another node's memory causes it
	MemoryControl *Event // a control: an event that is dead whenever the PMU's memory events are
	Missing       error  // why this host has no codes for it
}

// Sealed is embedded in the public event, which so shows none of the above to other modules.
type Sealed struct{ event *Event }

// Seal hides an event.
func Seal(e Event) Sealed { return Sealed{&e} }

// Unseal returns what a public event stands for.
func Unseal(public interface{ unseal() Event }) Event { return public.unseal() }

func (s Sealed) unseal() Event {
	if s.event == nil {
		return Event{Missing: errors.New("the event does not come from events.Parse")}
	}
	return *s.event
}

// Lacking returns the event without codes, for a reason.
func (e Event) Lacking(reason error) Event {
	e.Codes, e.Missing = nil, reason
	return e
}

// Clock reports whether the event's values are nanoseconds.
func (e Event) Clock() bool {
	return e.Kind == "cpu-clock" || e.Kind == "task-clock" || e.Kind == MemoryWait
}

// HasAddress reports whether samples may carry a data address. An address of 0 is none.
func (e Event) HasAddress() bool {
	return e.Address || strings.HasSuffix(e.Kind, "or-faults") || e.Kind == "page-faults"
}

// Ratio is the same for the two sides of a ratio, which should be counted together, and otherwise differs.
func (e Event) Ratio() string { return cmp.Or(e.Partner, e.Kind, e.Name) }

// Note says how the event's counts differ from what its name promises, if they do.
func (e Event) Note() string {
	var notes []string
	if e.Caveat != "" {
		notes = append(notes, e.Caveat)
	}
	if e.Partial {
		notes = append(notes, "only on CPUs "+e.Codes[0].CPUs)
	}
	// A clock's count ignores privilege levels.
	if len(e.Codes) > 0 && UserOnly() && e.Codes[0].Exclude == 0 && !e.Clock() {
		notes = append(notes, "user code only: counting the kernel needs root")
	}
	return strings.Join(notes, "; ")
}

// Encoding describes what is asked of the kernel, and what vouches for it.
func (e Event) Encoding() string {
	if e.Missing != nil {
		return "none"
	}
	terms := make([]string, len(e.Codes))
	for i, c := range e.Codes {
		terms[i] = strings.TrimSpace(fmt.Sprintf("%s type %d config %#x", c.PMU, c.Type, c.Config))
		if c.Config1|c.Config2 != 0 {
			terms[i] += fmt.Sprintf(" config1 %#x config2 %#x", c.Config1, c.Config2)
		}
	}
	text := strings.Join(terms, " + ") + ", " + e.Basis
	if e.Caveat != "" {
		text += "; " + e.Caveat
	}
	return text
}
