package agent

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/stacks"
	"github.com/cacheprof/cacheprof/bpf"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
)

// chooseEvents returns the events to sample, and a comment on each default that is left out.
func chooseEvents(named []events.Event) (chosen []events.Event, omitted []string, err error) {
	for _, event := range named {
		if err := event.CheckSampling(); err != nil {
			return nil, nil, fmt.Errorf("cannot sample %s: %w", event.Name, err)
		}
		if !slices.ContainsFunc(chosen, func(e events.Event) bool { return e.Name == event.Name }) {
			chosen = append(chosen, event)
		}
	}
	if len(chosen) > 0 {
		return chosen, nil, nil
	}

	chosen, err = events.Parse("cpu-clock")
	for _, event := range events.Defaults() {
		if !event.Hardware() {
			continue
		}
		if reason := event.CheckSampling(); reason != nil {
			omitted = append(omitted, fmt.Sprintf("%s: unavailable, %v", event.Name, reason))
		} else {
			chosen = append(chosen, event)
		}
	}
	return chosen, omitted, err
}

// A sampler samples one event in every scope of a target, into one column of the table.
type sampler struct {
	event     events.Event
	table     *stacks.Table
	column    int
	frequency int
	attr      unix.PerfEventAttr
	program   *bpf.Sampler
	// The first set samples, and the last one's count is the total.
	sets []*counters.Set

	samples, truncated int64
	weight             int64
	last               map[int]weighted // by thread
}

type weighted struct {
	row    stacks.Row
	weight int64
}

// newSampler adds the event's column, whose index is the source of its samples.
func newSampler(ring *bpf.Ring, table *stacks.Table, event events.Event, frequency int) (*sampler, error) {
	unit := "count"
	if event.Clock() {
		unit = "nanoseconds"
	}
	attr, interval := pacing(event, frequency)
	s := &sampler{event: event, table: table, column: table.Column(event.Name, unit), frequency: frequency, attr: attr, last: map[int]weighted{}}
	var err error
	s.program, err = ring.NewSampler(s.column, interval)
	return s, err
}

func (s *sampler) attach(scopes []counters.Scope) error {
	s.detach()
	set, err := counters.OpenSampling(s.event, s.attr, s.program.Attach, scopes...)
	if err != nil {
		return err
	}
	s.sets = append(s.sets, set)
	if err := set.Err(); err != nil {
		return err
	}

	// An event stops counting while it is throttled. A second clock shows by how much, and unlike
	// a second hardware event it takes no counter from the others.
	if !s.event.Clock() {
		return nil
	}
	switches, err := events.Parse("context-switches")
	if err != nil {
		return err
	}
	if set, err = counters.Open([]events.Event{s.event, switches[0]}, scopes...); err != nil {
		return err
	}
	s.sets = append(s.sets, set)
	return set.Err()
}

func (s *sampler) add(row stacks.Row, tid int, weight int64) {
	s.table.Add(row, s.column, weight)
	s.samples++
	s.weight += weight
	s.last[tid] = weighted{row, weight}
}

func (s *sampler) meanPeriod() int64 {
	return s.weight / max(s.samples, 1)
}

// maxSwitchSlip bounds how far a thread's sampling timer, which is stopped and started at every
// context switch, falls behind its clock each time.
const maxSwitchSlip = 5 * time.Microsecond

// settle makes the column add up to the event's own count, which is what stat would have given.
//
// Each thread ends part of the way through a period, so its last sample may take up to one more.
// A timer that slips makes every period a little longer, so all samples share that. What is still
// missing then, no sample describes.
func (s *sampler) settle() (tally, error) {
	reading, err := s.sets[len(s.sets)-1].Read()
	if err != nil {
		return tally{}, err
	}
	dropped, droppedWeight, err := s.program.Lost()
	if err != nil {
		return tally{}, err
	}
	counts := reading.Counts()
	count := counts[0]

	var open int64
	for _, last := range s.last {
		open += last.weight
	}
	described := s.weight
	missing := max(int64(count.Value*count.Running)-described-int64(droppedWeight), 0)
	for _, last := range s.last {
		share := min(last.weight, int64(float64(missing)*float64(last.weight)/float64(open)))
		s.table.Add(last.row, s.column, share)
		described, missing, open = described+share, missing-share, open-last.weight
	}

	if s.event.Clock() && described > 0 {
		slip := min(missing, int64(counts[1].Value)*int64(maxSwitchSlip))
		s.table.Scale(s.column, float64(described+slip)/float64(described))
		described, missing = described+slip, missing-slip
	}

	t := tally{sampler: s, count: count, dropped: int64(dropped)}
	lost := missing + int64(droppedWeight)
	s.table.AddLost(s.column, lost)
	if total := float64(described + lost); total > 0 {
		t.lostShare = float64(lost) / total
		s.table.Scale(s.column, count.Value/total) // makes up for any time without a counter
	}
	return t, nil
}

func (s *sampler) detach() {
	for _, set := range s.sets {
		set.Close()
	}
	s.sets = nil
}

func (s *sampler) close() {
	s.detach()
	s.program.Close()
}
