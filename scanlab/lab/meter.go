package lab

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
)

// A meter adds up the time and the events of one arm's slices.
//
// Reading the counters and the clocks takes system calls, which the counters count, and a slice can be
// as short as 50 µs. So before each slice the meter also counts an empty interval, to subtract it at the end.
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
	var empty time.Duration
	_ = addTime(&empty, func() error { return nil })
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

// addTime adds the wall time of work on this thread to total.
//
// Another process that preempts a slice takes many times its length, all from whichever arm was
// running. So work that was preempted, and never waited of its own accord, is charged its CPU time.
func addTime(total *time.Duration, work func() error) error {
	before := readThreadUsage()
	start := time.Now()
	err := work()
	elapsed := time.Since(start)
	if after := readThreadUsage(); after.preemptions > before.preemptions && after.waits == before.waits {
		elapsed = min(elapsed, after.cpu-before.cpu)
	}
	*total += elapsed
	return err
}

type threadUsage struct {
	cpu                time.Duration
	preemptions, waits int64
}

func readThreadUsage() threadUsage {
	// Neither call can fail with these arguments. The times of getrusage lag by up to a tick.
	var usage unix.Rusage
	var cpu unix.Timespec
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage)
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &cpu)
	return threadUsage{time.Duration(cpu.Nano()), usage.Nivcsw, usage.Nvcsw}
}
