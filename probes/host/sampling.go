package host

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// A Recorder profiles one event in this process while it calls work, in the way that record does.
// It is handed in because the agent, which records, is built on this package.
type Recorder func(e events.Event, work func()) (*profile.Profile, error)

const (
	// The CPU time of the work, at first and in a second try. The first gives about 100 samples.
	shortWork = 100 * time.Millisecond
	longWork  = time.Second
	workBytes = 4 << 20
	// workFunction is the end of the name that every stack of the work has in it.
	workFunction = "/mem.CauseEvents"
	// minCount is the fewest events that samples can be expected to add up to.
	minCount = 10_000
	// sampledTolerance is how far, as a share, samples may be from the count.
	sampledTolerance = 0.3
)

// ErrTooRare says that the work caused too few of an event to check its samples.
var ErrTooRare = errors.New("too rare here to check its samples")

// CheckSampling says why an event's samples do not get from the kernel, through BPF, to the stack
// that caused them. A hardware event's samples must also add up to its count. A clock's need not,
// since a busy hypervisor makes its timer miss turns.
func CheckSampling(record Recorder, e events.Event) error {
	// A short recording can be off by chance, as the kernel takes a while to find the right period.
	if trySampling(record, e, shortWork) == nil {
		return nil
	}
	return trySampling(record, e, longWork)
}

func trySampling(record Recorder, e events.Event, duration time.Duration) error {
	// Where there are several nodes, some of the loads are remote.
	spread, _ := numa.Resolve(numa.Interleave, -1)
	region, err := mem.Alloc(spread, workBytes)
	if err != nil {
		region, err = mem.Alloc(numa.Binding{}, workBytes)
	}
	if err != nil {
		return err
	}
	defer region.Close()

	var (
		counted  float64
		countErr error
	)
	p, err := record(e, func() {
		counted, countErr = Count(e, func() {
			for spent := time.Duration(0); spent < duration; {
				spent += CPUTime(func() { mem.CauseEvents(region.Bytes) })
			}
		})
	})
	if err := errors.Join(err, countErr); err != nil {
		return err
	}
	return judgeSamples(weightUnder(p, workFunction), counted, e.Hardware())
}

func judgeSamples(sampled, counted float64, mustAddUp bool) error {
	switch share := sampled / counted; {
	case counted < minCount:
		return ErrTooRare
	case sampled == 0:
		return errors.New("a test recording had no sample on the stack that did the work")
	case mustAddUp && (share < 1-sampledTolerance || share > 1+sampledTolerance):
		return fmt.Errorf("the samples of a test recording add up to %.0f%% of the count", 100*share)
	}
	return nil
}

// weightUnder adds up the first value of the samples that have a function on their stack.
func weightUnder(p *profile.Profile, nameSuffix string) (weight float64) {
	isFunction := func(line profile.Line) bool { return strings.HasSuffix(line.Function.Name, nameSuffix) }
	hasFunction := func(location *profile.Location) bool { return slices.ContainsFunc(location.Line, isFunction) }
	for _, sample := range p.Sample {
		if slices.ContainsFunc(sample.Location, hasFunction) {
			weight += float64(sample.Value[0])
		}
	}
	return weight
}

// Count returns how often an event happened on this thread during a call of work.
func Count(e events.Event, work func()) (float64, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	set, err := counters.Open([]events.Event{e}, counters.ThisThread())
	if err != nil {
		return 0, err
	}
	defer set.Close()
	enableErr := set.Enable()
	work()
	disableErr := set.Disable()
	reading, readErr := set.Read()
	if err := errors.Join(enableErr, disableErr, readErr); err != nil {
		return 0, err
	}
	count := reading.Counts()[0]
	if count.Unavailable != "" {
		return 0, errors.New(count.Unavailable)
	}
	return count.Value, nil
}

// CPUTime returns how long work ran on this thread, which must be locked.
// Unlike the wall clock, it leaves out other processes' turns.
func CPUTime(work func()) time.Duration {
	var start, end unix.Timespec
	// Every kernel has this clock.
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &start)
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &end)
	return time.Duration(end.Nano() - start.Nano())
}
