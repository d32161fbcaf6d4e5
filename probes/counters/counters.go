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
	scopes int
}

type openGroup struct {
	perfevent.Group
	scope     int // in the order of adding
	firstSlot int
	perCPU    bool
}

// Open opens the events on each scope, switched off. An event that this host
// cannot count is no error: it reads as unavailable, and [Set.Err] tells of it.
// A thread that has gone is passed over, unless all have.
func Open(evs []events.Event, scopes ...Scope) (*Set, error) {
	s := &Set{plan: newPlan(evs, perfevent.Event.Check, fits), open: perfevent.OpenGroup}
	gone := 0
	for _, scope := range scopes {
		err := s.Add(scope)
		if errors.Is(err, unix.ESRCH) && gone+1 < len(scopes) {
			gone++
		} else if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Add opens the events on one more scope, switched off. If the thread has gone, the error is a [unix.ESRCH].
func (s *Set) Add(scope Scope) error {
	s.scopes++
	slot := 0
	for _, codes := range s.plan.groups {
		if codes[0].Covers(scope.CPU) {
			g, err := s.open(codes, scope)
			if err != nil {
				return err
			}
			s.groups = append(s.groups, openGroup{Group: g, scope: s.scopes - 1, firstSlot: slot, perCPU: scope.CPU >= 0})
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
	r := Reading{plan: s.plan, raw: make([]rawCount, s.scopes*s.plan.slots)}
	for _, g := range s.groups {
		for member := range g.Group {
			v, err := g.Read(member)
			if err != nil {
				return Reading{}, err
			}
			r.raw[g.scope*s.plan.slots+g.firstSlot+member] = rawCount{
				value: int64(v.Value), enabled: int64(v.TimeEnabled), running: int64(v.TimeRunning), perCPU: g.perCPU,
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
