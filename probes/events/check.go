package events

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// ErrDead is the reason for an event that stays at 0 under work that must cause it.
var ErrDead = errors.New("the event opens but never counts")

var (
	errDoubtful = errors.New("the event never counted, here or in a test workload, so it may be dead")
	errInKernel = errors.New("the event happens in the kernel, which only root may count here")
)

// certain is the events that the trial's work causes on every CPU.
var certain = []string{
	"cycles", "ref-cycles", "instructions", "branches", "cache-references", "cache-misses",
	"L1-dcache-loads", "L1-dcache-load-misses", "dTLB-load-misses", llcLoads, llcMisses, prefetches,
}

// Check says why this host cannot count the event, if it cannot.
func (e Event) Check() error {
	if e.missing != nil {
		return e.missing
	}
	if !e.hardware {
		return e.checkSoftware()
	}
	counts, err := e.trial()
	switch {
	case err != nil || counts:
		return err
	case e.codes[0].Exclude&unix.PerfBitExcludeUser != 0: // the trial's work is user code
		return nil
	case slices.Contains(certain, e.kind), e.witness != nil && errors.Is(e.witness.Check(), ErrDead):
		return ErrDead
	}
	return nil
}

func (e Event) checkSoftware() error {
	g, err := perfevent.OpenGroup(e.codes, ThisThread())
	if err != nil {
		return err
	}
	g.Close()
	if (e.kind == "context-switches" || e.kind == "cpu-migrations") && perfevent.UserOnly() {
		return errInKernel
	}
	return nil
}

// trial reports whether the event counts something on every kind of core.
func (e Event) trial() (bool, error) {
	counts := true
	for _, codes := range perfevent.ByPMU(e.codes) {
		var total uint64
		for _, code := range codes {
			n, err := perfevent.TryCounting(code)
			if errors.Is(err, perfevent.ErrOutOfReach) {
				n = 1 // nor will our children run there
			} else if err != nil {
				return false, err
			}
			total += n
		}
		counts = counts && total > 0
	}
	return counts, nil
}

// CheckSampling says why this host cannot sample the event, if it cannot.
func (e Event) CheckSampling() error {
	if err := e.Check(); err != nil || !e.hardware {
		return err
	}
	for _, code := range e.codes {
		if err := perfevent.TrySampling(code); err != nil && !errors.Is(err, perfevent.ErrOutOfReach) {
			return err
		}
	}
	return nil
}

// CheckZero says why a run without one count or sample of the event should not be
// believed. A zero is true if the event is known to count when it has cause to.
func (e Event) CheckZero() error {
	if err := e.Check(); err != nil || !e.hardware {
		return err
	}
	if counts, _ := e.trial(); counts {
		return nil
	}
	if e.kind == remoteDRAM && e.witness.Check() == nil {
		if _, err := numa.Resolve(numa.Remote, -1); errors.Is(err, numa.ErrUnavailable) {
			return nil // nothing here is remote
		}
	}
	return errDoubtful
}
