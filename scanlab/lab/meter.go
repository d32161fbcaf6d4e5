package lab

import (
	"time"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
)

// A meter adds up the time and the events of one arm's slices.
//
// Reading the counters takes system calls, which the counters count, and a slice can be as short as
// 50 µs. So before each slice the meter also counts an empty interval, to subtract it at the end.
type meter struct {
	read            func() (counters.Reading, error)
	elapsed         time.Duration
	gross, overhead counters.Reading
}

func (m *meter) measure(work func() error) error {
	idle, err := m.read()
	if err != nil {
		return err
	}
	before, err := m.read()
	if err != nil {
		return err
	}
	if err := addTime(&m.elapsed, work); err != nil {
		return err
	}
	after, err := m.read()
	if err != nil {
		return err
	}
	m.overhead = m.overhead.Add(before.Sub(idle))
	m.gross = m.gross.Add(after.Sub(before))
	return nil
}

// counts returns the events of the work alone.
func (m *meter) counts() []events.Count {
	counts := m.gross.Counts()
	for i, overhead := range m.overhead.Counts() {
		// A rare event can fall in the empty intervals by chance, more often than in the slices.
		counts[i].Value = max(counts[i].Value-overhead.Value, 0)
	}
	return counts
}

func addTime(total *time.Duration, work func() error) error {
	start := time.Now()
	err := work()
	*total += time.Since(start)
	return err
}
