package selftest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// claim is what an event's name promises of some work: from low to high counts per unit.
type claim struct {
	work
	low, high float64
}

// claims gives each event work that must cause it and, where there is such, work that must not.
// The bounds are wide: they tell a miss from a hit, and leave room for prefetchers and interrupts.
func (b bench) claims(event string) []claim {
	each := func(w work) claim { return claim{w, 0.7, 1.3} }
	none := func(w work) claim { return claim{w, 0, 0.1} }
	local, remote := b.dram(numa.Local), b.dram(numa.Remote)
	return map[string][]claim{
		"task-clock":        {{spin, 0.9, 1.2}},
		"cpu-clock":         {{spin, 0.9, 1.2}},
		"page-faults":       {{b.faults(), 1, 1.05}},
		"cycles":            {{spin, 0.2, 7}},
		"instructions":      {{loop, 0.99, 1.03}},
		"LLC-loads":         {none(b.cached("L1")), none(b.cached("L2")), {b.cached("L3"), 0.4, 1.3}, each(local)},
		"LLC-load-misses":   {none(b.cached("L1")), none(b.cached("L2")), {b.cached("L3"), 0, 0.3}, each(local)},
		"local-dram-loads":  {none(b.cached("L1")), each(local), none(remote)},
		"remote-dram-loads": {none(local), each(remote)},
		"dTLB-load-misses":  {none(b.cached("L1")), {b.coldPages(), 0.5, 2}},
		"sw-prefetches":     {none(local), each(b.prefetch())},
		"sw-prefetch-fills": {none(local), {b.prefetch(), 0.5, 1.3}},
		"hw-prefetch-fills": {none(b.cached("L1")), {b.stream(), 0.3, 2}},
	}[event]
}

const distrust = "do not rely on it here; -e takes a raw event from the CPU's manual in its place"

func checkEvent(e events.Event, claims []claim) host.Check {
	var c host.Check
	switch err := e.Check(); {
	case errors.Is(err, perfevent.ErrDead):
		c = host.Check{Status: host.Fail, Detail: err.Error(), Fix: "use bare metal; some hypervisors and emulators only fake it"}
	case err != nil:
		c = host.Check{Status: host.Skip, Detail: err.Error()}
	default:
		c = judge(claims, func(do func()) (float64, error) { return count(e, do) })
		if err := e.CheckSampling(); err != nil && c.Status == host.OK {
			c.Status, c.Detail, c.Fix = host.Warn, c.Detail+"; "+err.Error(), "use it with stat, not record"
		}
		if note := perfevent.Unseal(e).Note(); note != "" {
			c.Detail += " (" + note + ")"
		}
	}
	c.ID = e.Name
	return c
}

// counter counts one event over a function.
type counter func(do func()) (float64, error)

func judge(claims []claim, count counter) host.Check {
	var (
		found, untried []string
		caused         bool
	)
	for _, c := range claims {
		rate, err := c.try(count)
		switch {
		case errors.Is(err, numa.ErrUnavailable), errors.Is(err, errNoSuchCache):
			untried = append(untried, err.Error())
		case err != nil:
			return host.Check{Status: host.Fail, Detail: err.Error(), Fix: distrust}
		case !c.holds(rate):
			detail := fmt.Sprintf("%.2f per %s, where %g to %g is right", rate, c.unit, c.low, c.high)
			return host.Check{Status: host.Fail, Detail: detail, Fix: distrust}
		default:
			found, caused = append(found, fmt.Sprintf("%.2f per %s", rate, c.unit)), caused || c.low > 0
		}
	}
	if !caused {
		return host.Check{Status: host.Skip, Detail: "nothing here can cause it: " + strings.Join(untried, "; ")}
	}
	return host.Check{Status: host.OK, Detail: strings.Join(found, ", ")}
}

func (c claim) holds(rate float64) bool { return c.low <= rate && rate <= c.high }

// try returns counts per unit. Interrupts and neighbours can spoil a run but
// cannot make a wrong event right, so the first run that holds is the answer.
func (c claim) try(count counter) (rate float64, err error) {
	const attempts = 5
	for range attempts {
		var (
			n        float64
			countErr error
		)
		units, err := c.run(func(do func()) { n, countErr = count(do) })
		if err = errors.Join(countErr, err); err != nil {
			return 0, err
		}
		if rate = n / units; c.holds(rate) {
			break
		}
	}
	return rate, nil
}

func count(e events.Event, do func()) (float64, error) {
	set, err := counters.Open([]events.Event{e}, counters.ThisThread())
	if err != nil {
		return 0, err
	}
	defer set.Close()
	err = set.Enable()
	do()
	disableErr := set.Disable()
	reading, readErr := set.Read()
	if err := errors.Join(err, disableErr, readErr); err != nil {
		return 0, err
	}
	c := reading.Counts()[0]
	if c.Unavailable != "" {
		return 0, errors.New(c.Unavailable)
	}
	return c.Value, nil
}
