package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// An Outcome is what became of a target while it was measured.
type Outcome struct {
	// Elapsed is the wall time for which measuring was enabled.
	Elapsed time.Duration
	// Status is a command's exit status, or 128 plus the signal that ended it.
	Status int
	// Ended says that a command was still running, and the agent ended it.
	Ended bool
	// Pages is where a command and its descendants had their memory when they had most. It is
	// empty if they ended too soon to be asked.
	Pages numa.Pages
	// Summary has a line on each of a recording's events, and on a command's placement.
	Summary []string
	// Warnings say why figures may be incomplete or misleading. Like Summary, they are for people,
	// and their wording may change.
	Warnings []string
}

// An instrument is what a session attaches to its target.
type instrument interface {
	// attach opens disabled events on the scopes, in place of any that it had.
	attach(ctx context.Context, scopes []counters.Scope) error
	setEnabled(enabled bool) error
}

// A session is the part of measuring that counting and recording share.
type session struct {
	target     Target
	instrument instrument
	cpus       cpuWatch

	mu      sync.Mutex
	since   time.Time // zero while disabled
	elapsed time.Duration
	stopped bool
}

var errStopped = errors.New("measuring has already stopped")

func (s *session) start(ctx context.Context, target Target, instrument instrument, paused bool) error {
	s.target, s.instrument = target, instrument
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if err := target.hold(); err != nil {
		return err
	}
	scopes, err := s.attach(ctx)
	if err == nil {
		err = s.cpus.start(scopes)
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("stopped before measuring began: %w", context.Cause(ctx))
	}
	if err == nil && !paused {
		err = s.Enable()
	}
	if err == nil {
		err = target.release()
	}
	if err != nil {
		s.cpus.stop()
		target.end()
	}
	return err
}

// attach starts again if a thread was born meanwhile, because nothing tells whether that one has
// inherited the events. A target that never stops forking gets the last attempt.
func (s *session) attach(ctx context.Context) ([]counters.Scope, error) {
	const attempts = 4
	scopes := s.target.scopes()
	for range attempts {
		if len(scopes) == 0 {
			return nil, fmt.Errorf("there is nothing to measure in %s", s.target)
		}
		if err := s.instrument.attach(ctx, scopes); err != nil {
			return nil, err
		}
		attached := map[counters.Scope]bool{}
		for _, scope := range scopes {
			attached[scope] = true
		}
		complete := true
		scopes = s.target.scopes()
		for _, scope := range scopes {
			complete = complete && attached[scope]
		}
		if complete {
			break
		}
	}
	return scopes, nil
}

// Enable starts or resumes measuring.
func (s *session) Enable() error { return s.setEnabled(true) }

// Disable pauses measuring.
func (s *session) Disable() error { return s.setEnabled(false) }

func (s *session) setEnabled(enabled bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return errStopped
	case enabled == !s.since.IsZero():
		return nil
	case enabled:
		err := s.instrument.setEnabled(true)
		s.since = time.Now()
		return err
	default:
		s.elapsed += time.Since(s.since)
		s.since = time.Time{}
		return s.instrument.setEnabled(false)
	}
}

// Wait returns when the target has exited or the context is done.
func (s *session) Wait(ctx context.Context) {
	select {
	case <-s.target.exited():
	case <-ctx.Done():
	}
}

// stop returns errStopped, and does nothing, when it is called again.
func (s *session) stop() (Outcome, error) {
	err := s.Disable()
	if errors.Is(err, errStopped) {
		return Outcome{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true

	hotplugged := s.cpus.stop()
	outcome := s.target.end()
	outcome.Warnings = append(outcome.Warnings, hotplugged...)
	if outcome.Elapsed = s.elapsed; s.elapsed == 0 {
		outcome.Warnings = append(outcome.Warnings, "measuring was never enabled")
	}
	return outcome, err
}
