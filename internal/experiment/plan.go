package experiment

import (
	"errors"
	"fmt"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// A Plan is the part of an experiment that every command lets its user choose.
type Plan struct {
	// Placements defaults to those of AllPlacements that the host can give.
	Placements []numa.Placement
	// CPU is the one to pin the work to, or -1 to have one chosen.
	CPU int
	// Events are those that the user named, and so must work.
	Events []events.Event
	Budget
}

// AllPlacements are those of the published experiment.
var AllPlacements = []numa.Placement{numa.Local, numa.Remote, numa.Interleave}

// Counted returns the events to count.
func (p Plan) Counted() []events.Event {
	if len(p.Events) == 0 {
		return events.Defaults()
	}
	return p.Events
}

// resolve checks the named events, and fills in the default placements.
func (e *Experiment) resolve() error {
	for _, event := range e.Events {
		if err := event.Check(); err != nil {
			return fmt.Errorf("%s: %w", event.Name, err)
		}
		e.Study.Metrics = append(e.Study.Metrics, event.Name)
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
