package experiment

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results/profiles"
)

// A Plan is the part of an experiment that every command lets its user choose.
type Plan struct {
	// Placements defaults to those of AllPlacements that the host can give.
	Placements []numa.Placement
	// CPU is the one to pin the work to, or -1 to have one chosen.
	CPU int
	// Events are those that the user named, and so must work.
	Events []events.Event
	// EventLists are the lists that Events were parsed from, for another process to parse again.
	// An event's name alone may stand for a different event.
	EventLists []string
	// ProfileEveryRound follows each round with a profiled one, which gives
	// intervals by code path. Otherwise a few profiled rounds end the experiment.
	ProfileEveryRound bool
	Budget
}

// AllPlacements are those of the published experiment.
var AllPlacements = []numa.Placement{numa.Local, numa.Remote, numa.Interleave}

// Counted returns the events to count.
func (p Plan) Counted() []events.Event {
	if counted := slices.DeleteFunc(slices.Clone(p.Events), onlyInProfiles); len(counted) > 0 {
		return counted
	}
	return events.Defaults()
}

func onlyInProfiles(event events.Event) bool { return event.Name == profiles.MemoryWait }

// Check says why the host can measure nothing of the plan. Ask before a long set-up.
func (p Plan) Check() error {
	err := p.checkRequired()
	if err != nil {
		return err
	}
	placements := p.Placements
	if len(placements) == 0 {
		placements = []numa.Placement{numa.Default}
	}
	for _, placement := range placements {
		if _, err = numa.Resolve(placement, p.CPU); !errors.Is(err, numa.ErrUnavailable) {
			break
		}
	}
	return err
}

// checkRequired refuses what the user asked for by name, if the host cannot give it.
func (p Plan) checkRequired() error {
	if p.ProfileEveryRound {
		if err := host.CheckBPF(); err != nil {
			return fmt.Errorf("--profile: %w", err)
		}
	}
	for _, event := range p.Events {
		check := event.Check
		if onlyInProfiles(event) {
			check = event.CheckSampling
		}
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", event.Name, err)
		}
	}
	return nil
}

// resolve checks the plan, and fills in the default placements.
func (e *Experiment) resolve() error {
	if err := e.checkRequired(); err != nil {
		return err
	}
	for _, event := range e.Events {
		if !onlyInProfiles(event) {
			e.Study.Metrics = append(e.Study.Metrics, event.Name)
		}
	}
	if len(e.Placements) > 0 {
		return nil
	}
	for _, placement := range AllPlacements {
		if _, err := numa.Resolve(placement, e.CPU); !errors.Is(err, numa.ErrUnavailable) {
			e.Placements = append(e.Placements, placement)
		}
	}
	if len(e.Placements) == 0 {
		e.Placements = []numa.Placement{numa.Default}
	}
	return nil
}
