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

// An expectation is what an event's name promises of some work: from low to high counts for each unit of it.
type expectation struct {
	work
	low, high float64
	// minor marks work that an event may count and still be of use, once the user knows.
	minor bool
}

// expectations gives each event work that must cause it and, where there is such, work that must not.
// The bounds are wide: they tell a miss from a hit, and leave room for prefetchers and interrupts.
func (w workloads) expectations(event string) []expectation {
	between := func(low, high float64, of work) expectation {
		return expectation{work: of, low: low, high: high}
	}
	each := func(of work) expectation { return between(0.7, 1.3, of) }
	none := func(of work) expectation { return between(0, 0.1, of) }
	// An event for loads should also leave out stores and prefetches. AMD's and Arm's may not.
	loadsOnly := func(ofLoads ...expectation) []expectation {
		return append(ofLoads,
			expectation{work: w.stores(), high: 0.1, minor: true},
			expectation{work: w.prefetch(), high: 0.1, minor: true})
	}
	l1, l2, l3 := w.cached("L1"), w.cached("L2"), w.cached("L3")
	local, remote := w.dram(numa.Local), w.dram(numa.Remote)
	return map[string][]expectation{
		"task-clock":        {between(0.9, 1.2, spin)},
		"cpu-clock":         {between(0.9, 1.2, spin)},
		"page-faults":       {between(1, 1.05, w.faults())},
		"cycles":            {between(0.2, 7, spin)},
		"instructions":      {between(0.99, 1.03, loop)},
		"LLC-loads":         loadsOnly(none(l1), none(l2), between(0.4, 1.3, l3), each(local)),
		"LLC-load-misses":   loadsOnly(none(l1), none(l2), between(0, 0.3, l3), each(local)),
		"local-dram-loads":  loadsOnly(none(l1), each(local), none(remote)),
		"remote-dram-loads": {none(local), each(remote)},
		"dTLB-load-misses":  {none(l1), between(0.5, 2, w.coldPages())},
		"sw-prefetches":     {none(local), each(w.prefetch())},
		"sw-prefetch-fills": {none(local), between(0.5, 1.3, w.prefetch())},
		"hw-prefetch-fills": {none(l1), between(0.3, 2, w.stream())},
	}[event]
}

const unreliableFix = "do not rely on it here; -e takes a raw event from the CPU's manual in its place"

// checkEvent says whether an event counts what its name promises, and can be sampled.
func checkEvent(e events.Event, expectations []expectation, record host.Recorder) host.Check {
	var c host.Check
	switch err := e.Check(); {
	case errors.Is(err, perfevent.ErrDead):
		const fix = "use bare metal; some hypervisors and emulators only fake it"
		c = host.Check{Status: host.Fail, Detail: err.Error(), Fix: fix}
	case err != nil:
		c = host.Check{Status: host.Skip, Detail: err.Error()}
	default:
		c = judge(expectations, func(do func()) (float64, error) { return host.Count(e, do) })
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

// judge counts the work of each expectation. To pass, an event must meet them all, and have been caused by one.
func judge(expectations []expectation, count counter) host.Check {
	var (
		found, extra, untried []string
		caused                bool
	)
	for _, want := range expectations {
		rate, err := want.try(count)
		switch {
		case errors.Is(err, numa.ErrUnavailable), errors.Is(err, errNoSuchCache):
			untried = append(untried, err.Error())
		case err != nil:
			return host.Check{Status: host.Fail, Detail: err.Error(), Fix: unreliableFix}
		case !want.holds(rate) && want.minor:
			extra = append(extra, fmt.Sprintf("%.2f per %s", rate, want.unit))
		case !want.holds(rate):
			detail := fmt.Sprintf("%.2f per %s, where %g to %g is right", rate, want.unit, want.low, want.high)
			return host.Check{Status: host.Fail, Detail: detail, Fix: unreliableFix}
		default:
			found = append(found, fmt.Sprintf("%.2f per %s", rate, want.unit))
			caused = caused || want.low > 0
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

func (want expectation) holds(rate float64) bool { return want.low <= rate && rate <= want.high }

// try returns counts per unit. Interrupts and neighbours can spoil a run but
// cannot make a wrong event right, so the first run that holds is the answer.
func (want expectation) try(count counter) (rate float64, err error) {
	const attempts = 5
	for range attempts {
		var (
			n        float64
			countErr error
		)
		units, err := want.run(func(do func()) { n, countErr = count(do) })
		if err = errors.Join(countErr, err); err != nil {
			return 0, err
		}
		if rate = n / units; want.holds(rate) {
			break
		}
	}
	return rate, nil
}
