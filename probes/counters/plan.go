package counters

import (
	"errors"
	"maps"
	"slices"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// plan sorts events into groups. Every member of a group has a slot, numbered through all groups.
type plan struct {
	events []planned
	groups [][]perfevent.Code
	slots  int
}

type planned struct {
	perfevent.Event
	err   error   // why it is in no group
	slots [][]int // for each kind of core, those that add up to it
	apart bool    // from the other side of its ratio
}

// fits tries a group for real. The kernel accepts any that an idle PMU could run, and
// then never runs one that needs the counter which the NMI watchdog holds.
func fits(codes []perfevent.Code) bool {
	_, err := perfevent.TryCounting(codes...)
	return err == nil || errors.Is(err, perfevent.ErrOutOfReach)
}

func newPlan(evs []events.Event, check func(perfevent.Event) error, fits func([]perfevent.Code) bool) *plan {
	p := &plan{events: make([]planned, len(evs))}
	ratios := map[string][]*planned{}
	for i, public := range evs {
		e := perfevent.Unseal(public)
		e.Name = public.Name
		p.events[i] = planned{Event: e, err: check(e)}
		if p.events[i].err == nil {
			ratios[e.Ratio()] = append(ratios[e.Ratio()], &p.events[i])
		}
	}
	for _, ratio := range slices.Sorted(maps.Keys(ratios)) {
		p.place(ratios[ratio], fits)
	}
	return p
}

// place gives the sides of a ratio one group on each PMU, or failing that a group for each code.
func (p *plan) place(sides []*planned, fits func([]perfevent.Code) bool) {
	var all []perfevent.Code
	for _, side := range sides {
		all = append(all, side.Codes...)
	}
	for _, codes := range perfevent.ByPMU(all) {
		together := len(codes) == 1 || fits(codes)
		if together {
			p.groups = append(p.groups, codes)
		} else {
			p.groups = slices.AppendSeq(p.groups, slices.Chunk(codes, 1))
		}
		for _, side := range sides {
			var slots []int
			for _, code := range side.Codes {
				if i := slices.Index(codes, code); i >= 0 {
					slots = append(slots, p.slots+i)
				}
			}
			if slots != nil {
				side.slots = append(side.slots, slots)
			}
			side.apart = side.apart || !together && len(sides) > 1
		}
		p.slots += len(codes)
	}
}
