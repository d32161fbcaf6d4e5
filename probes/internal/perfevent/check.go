package perfevent

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/numa"
)

// ErrDead is the reason for an event that stays at 0 under work that must cause it.
var ErrDead = errors.New("the event opens but never counts")

var (
	errDoubtful = errors.New("the event never counted, here or in a test workload, so it may be dead")
	errInKernel = errors.New("the event happens in the kernel, which only root may count here")
)

// Check says why this host cannot count the event, if it cannot.
func (e Event) Check() error {
	if e.Missing != nil {
		return e.Missing
	}
	if e.Kind == MemoryWait {
		return errInferred
	}
	if !e.Hardware {
		return e.checkSoftware()
	}
	counts, err := e.trial()
	switch {
	case err != nil || counts:
		return err
	case e.Codes[0].Exclude&unix.PerfBitExcludeUser != 0: // the trial's work is user code
		return nil
	case e.CausedByTrial, e.MemoryControl != nil && errors.Is(e.MemoryControl.Check(), ErrDead):
		return ErrDead
	}
	return nil
}

func (e Event) checkSoftware() error {
	g, err := OpenGroup(e.Codes, Scope{CPU: -1})
	if err != nil {
		return err
	}
	g.Close()
	if (e.Kind == "context-switches" || e.Kind == "cpu-migrations") && UserOnly() {
		return errInKernel
	}
	return nil
}

// trial reports whether the event counts something on every kind of core.
func (e Event) trial() (bool, error) {
	counts := true
	for _, codes := range ByPMU(e.Codes) {
		var total uint64
		for _, code := range codes {
			n, err := TryCounting(code)
			if errors.Is(err, ErrOutOfReach) {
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
	if e.Kind == MemoryWait {
		landing, err := TryLanding()
		return cmp.Or(err, landing.Check())
	}
	if err := e.Check(); err != nil || !e.Hardware {
		return err
	}
	for _, code := range e.Codes {
		if err := TrySampling(code); err != nil && !errors.Is(err, ErrOutOfReach) {
			return err
		}
	}
	return nil
}

// CheckZero says why a run without one count or sample of the event should not be
// believed. A zero is true if the event is known to count when it has cause to.
func (e Event) CheckZero() error {
	if err := e.Check(); err != nil || !e.Hardware {
		return err
	}
	if counts, _ := e.trial(); counts {
		return nil
	}
	if e.Remote && e.MemoryControl.Check() == nil {
		if _, err := numa.Resolve(numa.Remote, -1); errors.Is(err, numa.ErrUnavailable) {
			return nil // nothing here is remote
		}
	}
	return errDoubtful
}
