package selftest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// claim is what an event's name promises of some work: from low to high counts per unit.
type claim struct {
	work
	low, high float64
	// minor marks work that an event may count and still be of use, once the user knows.
	minor bool
}

// claims gives each event work that must cause it and, where there is such, work that must not.
// The bounds are wide: they tell a miss from a hit, and leave room for prefetchers and interrupts.
func (b bench) claims(event string) []claim {
	between := func(low, high float64, w work) claim { return claim{work: w, low: low, high: high} }
	each := func(w work) claim { return between(0.7, 1.3, w) }
	none := func(w work) claim { return between(0, 0.1, w) }
	// An event for loads should also leave out stores and prefetches. AMD's and Arm's may not.
	loadsOnly := func(claims ...claim) []claim {
		return append(claims, claim{work: b.stores(), high: 0.1, minor: true}, claim{work: b.prefetch(), high: 0.1, minor: true})
	}
	l1, l2, l3 := b.cached("L1"), b.cached("L2"), b.cached("L3")
	local, remote := b.dram(numa.Local), b.dram(numa.Remote)
	return map[string][]claim{
		"task-clock":        {between(0.9, 1.2, spin)},
		"cpu-clock":         {between(0.9, 1.2, spin)},
		"page-faults":       {between(1, 1.05, b.faults())},
		"cycles":            {between(0.2, 7, spin)},
		"instructions":      {between(0.99, 1.03, loop)},
		"LLC-loads":         loadsOnly(none(l1), none(l2), between(0.4, 1.3, l3), each(local)),
		"LLC-load-misses":   loadsOnly(none(l1), none(l2), between(0, 0.3, l3), each(local)),
		"local-dram-loads":  loadsOnly(none(l1), each(local), none(remote)),
		"remote-dram-loads": {none(local), each(remote)},
		"dTLB-load-misses":  {none(l1), between(0.5, 2, b.coldPages())},
		"sw-prefetches":     {none(local), each(b.prefetch())},
		"sw-prefetch-fills": {none(local), between(0.5, 1.3, b.prefetch())},
		"hw-prefetch-fills": {none(l1), between(0.3, 2, b.stream())},
	}[event]
}

const distrust = "do not rely on it here; -e takes a raw event from the CPU's manual in its place"

func checkEvent(e events.Event, claims []claim, record host.Recorder) host.Check {
	var c host.Check
	switch err := e.Check(); {
	case errors.Is(err, perfevent.ErrDead):
		c = host.Check{Status: host.Fail, Detail: err.Error(), Fix: "use bare metal; some hypervisors and emulators only fake it"}
	case err != nil:
		c = host.Check{Status: host.Skip, Detail: err.Error()}
	default:
		c = judge(claims, func(do func()) (float64, error) { return host.Count(e, do) })
		if (c.Status == host.OK || c.Status == host.Warn) && (e.Hardware() || e.Name == "cpu-clock") {
			c = withSampling(c, e, record)
		}
		if note := perfevent.Unseal(e).Note(); note != "" {
			c.Detail += " (" + note + ")"
		}
	}
	c.ID = e.Name
	return c
}

// withSampling adds to the check of an event that counts well whether record can use it too.
// An event that record would refuse is a warning. One that would give a wrong profile is a failure.
func withSampling(c host.Check, e events.Event, record host.Recorder) host.Check {
	const statOnly = "use it with stat, not record"
	if err := host.CheckBPF(); err != nil {
		return host.Check{Status: host.Warn, Detail: c.Detail + "; not sampled", Fix: err.Error()}
	}
	if err := e.CheckSampling(); err != nil {
		return host.Check{Status: host.Warn, Detail: c.Detail + "; " + err.Error(), Fix: statOnly}
	}
	switch err := host.CheckSampling(record, e); {
	case err == nil:
		c.Detail += "; sampled through BPF"
	case errors.Is(err, host.ErrTooRare):
		c.Detail += "; " + err.Error()
	default:
		return host.Check{Status: host.Fail, Detail: c.Detail + "; " + err.Error(), Fix: statOnly}
	}
	return c
}

// counter counts one event over a function.
type counter func(do func()) (float64, error)

func judge(claims []claim, count counter) host.Check {
	var (
		found, extra, untried []string
		caused                bool
	)
	for _, c := range claims {
		rate, err := c.try(count)
		switch {
		case errors.Is(err, numa.ErrUnavailable), errors.Is(err, errNoSuchCache):
			untried = append(untried, err.Error())
		case err != nil:
			return host.Check{Status: host.Fail, Detail: err.Error(), Fix: distrust}
		case !c.holds(rate) && c.minor:
			extra = append(extra, fmt.Sprintf("%.2f per %s", rate, c.unit))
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
	detail := strings.Join(found, ", ")
	if len(extra) > 0 {
		return host.Check{
			Status: host.Warn,
			Detail: detail + ", but also " + strings.Join(extra, " and "),
			Fix:    "do not compare code that differs in these by this event",
		}
	}
	return host.Check{Status: host.OK, Detail: detail}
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
