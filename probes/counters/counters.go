// Package counters counts events over exactly the work of interest.
//
// The two sides of a ratio run as one group where the free counters allow, and the
// kernel multiplexes the groups. What could not be counted has a reason, never a 0.
package counters

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// Scope is where an event counts: a thread (PID; 0 is the calling one) on any CPU
// (CPU -1), everything on one CPU (PID -1), or a Cgroup on one CPU. Inherit takes in
// the threads and processes started later.
type Scope = perfevent.Scope

// ThisThread is the scope of the calling thread, to which the goroutine should be locked.
func ThisThread() Scope { return Scope{CPU: -1} }

// Set is some events, open on some scopes. It is not safe for concurrent use.
type Set struct {
	plan   *plan
	open   func([]perfevent.Code, Scope) (perfevent.Group, error)
	groups []openGroup
}

type openGroup struct {
	perfevent.Group
	firstSlot int
	perCPU    bool
}

// Open opens the events on each scope, switched off. An event that this host
// cannot count is no error: it reads as unavailable, and [Set.Err] tells of it.
// A thread that has gone is passed over, unless all have.
func Open(evs []events.Event, scopes ...Scope) (*Set, error) {
	s := &Set{plan: newPlan(evs, perfevent.Event.Check, fits), open: perfevent.OpenGroup}
	return s.addAll(scopes)
}

// OpenSampling is [Open] for one event that also fires samples. The template gives the
// period or frequency and the like, and attach is called with each descriptor as it is
// opened. An event may take several on one scope, whose samples add up.
func OpenSampling(e events.Event, template unix.PerfEventAttr, attach func(fd int) error, scopes ...Scope) (*Set, error) {
	s := &Set{plan: newPlan([]events.Event{e}, perfevent.Event.CheckSampling, func([]perfevent.Code) bool { return false })}
	s.open = func(alone []perfevent.Code, scope Scope) (perfevent.Group, error) {
		file, err := perfevent.OpenSampler(alone[0], scope, template)
		if err != nil {
			return nil, err
		}
		if err := attach(int(file.Fd())); err != nil {
			file.Close()
			return nil, err
		}
		return perfevent.Group{file}, nil
	}
	return s.addAll(scopes)
}

func (s *Set) addAll(scopes []Scope) (*Set, error) {
	gone := 0
	for _, scope := range scopes {
		err := s.Add(scope)
		if errors.Is(err, unix.ESRCH) {
			if gone++; gone < len(scopes) {
				continue
			}
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Add opens the events on one more scope, switched off. If the thread has gone, the error is a [unix.ESRCH].
func (s *Set) Add(scope Scope) error {
	slot := 0
	for _, codes := range s.plan.groups {
		if codes[0].Covers(scope.CPU) {
			g, err := s.open(codes, scope)
			if err != nil {
				return err
			}
			s.groups = append(s.groups, openGroup{Group: g, firstSlot: slot, perCPU: scope.CPU >= 0})
		}
		slot += len(codes)
	}
	return nil
}

// Err names each event that is known not to count on this host, and why.
func (s *Set) Err() error {
	var errs []error
	for _, e := range s.plan.events {
		if e.err != nil {
			errs = append(errs, fmt.Errorf("cannot measure %s: %w", e.Name, e.err))
		}
	}
	return errors.Join(errs...)
}

// Enable starts counting.
func (s *Set) Enable() error {
	for _, g := range s.groups {
		if err := g.Enable(); err != nil {
			return err
		}
	}
	return nil
}

// Disable stops counting, and keeps the counts.
func (s *Set) Disable() error {
	for _, g := range slices.Backward(s.groups) {
		if err := g.Disable(); err != nil {
			return err
		}
	}
	return nil
}

// Read returns everything counted so far, over all scopes.
func (s *Set) Read() (Reading, error) {
	r := Reading{plan: s.plan, tallies: make([]tally, s.plan.slots)}
	for _, g := range s.groups {
		for member := range g.Group {
			v, err := g.Read(member)
			if err != nil {
				return Reading{}, err
			}
			t := &r.tallies[g.firstSlot+member]
			t.value += int64(v.Value)
			t.running += int64(v.TimeRunning)
			if g.perCPU {
				t.cpuEnabled += int64(v.TimeEnabled)
			} else {
				t.taskEnabled += int64(v.TimeEnabled)
			}
		}
	}
	return r, nil
}

// Close releases the counters. Readings stay valid.
func (s *Set) Close() {
	for _, g := range s.groups {
		g.Close()
	}
	s.groups = nil
}
