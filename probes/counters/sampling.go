package counters

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// Sampling is a [Set] of one event that also fires samples.
type Sampling struct {
	Set
	template unix.PerfEventAttr

	// WantedPrecision is the precise_ip that the event asks for. Precision is the lowest that the
	// kernel has granted on any scope so far.
	WantedPrecision, Precision int
	// Excludes says that the event leaves out user or kernel code.
	Excludes bool
}

// NewSampling returns a set without scopes. The template gives the period or frequency and the like,
// and attach is called with each descriptor as it is opened. An event may take several on one scope,
// whose samples add up.
func NewSampling(e events.Event, template unix.PerfEventAttr, attach func(fd int, scope Scope) error) *Sampling {
	s := &Sampling{template: template}
	neverFits := func([]perfevent.Code) bool { return false }
	s.plan = newPlan([]events.Event{e}, perfevent.Event.CheckSampling, neverFits)
	for _, code := range slices.Concat(s.plan.groups...) {
		s.WantedPrecision = max(s.WantedPrecision, code.Precise)
		s.Excludes = s.Excludes || code.Exclude&(unix.PerfBitExcludeUser|unix.PerfBitExcludeKernel) != 0
	}
	s.Precision = s.WantedPrecision

	s.open = func(alone []perfevent.Code, scope Scope) (perfevent.Group, error) {
		file, precision, err := perfevent.OpenSampler(alone[0], scope, s.template)
		if err != nil {
			return nil, err
		}
		if err := attach(int(file.Fd()), scope); err != nil {
			file.Close()
			return nil, err
		}
		s.Precision = min(s.Precision, precision)
		return perfevent.Group{file}, nil
	}
	return s
}

// SetPeriod replaces the template's period or frequency, on the scopes that are open too. It does
// not reach threads that have inherited the event.
func (s *Sampling) SetPeriod(period uint64) error {
	s.template.Sample = period
	for _, g := range s.groups {
		if err := g.SetPeriod(period); err != nil {
			return err
		}
	}
	return nil
}
