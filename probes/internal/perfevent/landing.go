package perfevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// MemoryWait is the kind of event that is inferred from the samples of a timer.
const MemoryWait = "memory-wait"

var errInferred = errors.New("it is inferred from a timer's samples, so only a profile can have it")

// A Landing says where a timer's samples fell in a pointer chase through flushed lines.
// The inference of memory-wait assumes that they fall just after the load.
type Landing struct {
	// Stalled is the share of the loop's time that it does not take when its lines are cached.
	Stalled float64
	// AfterLoad is the share of its samples at the instruction after the load.
	AfterLoad float64
}

func (l Landing) String() string {
	return fmt.Sprintf("a test loop waited for %.0f%% of its time, and %.0f%% of its samples were just after its load",
		100*l.Stalled, 100*l.AfterLoad)
}

// Check says why memory-wait can't be inferred, if it can't.
func (l Landing) Check() error {
	// An emulator's loads hardly stall. It gets some samples there only if it can stop at any instruction.
	const least, leastOfStalled = 0.1, 0.8
	if l.AfterLoad < max(least, leastOfStalled*l.Stalled) {
		return fmt.Errorf("this CPU's interrupts don't land just after the access that stalled: %s", l)
	}
	return nil
}

// TryLanding samples the pointer chase, for a few milliseconds.
func TryLanding() (Landing, error) {
	return once("landing", func() (landing Landing, err error) {
		err = onPMU(Code{}, func() error {
			region, err := mem.Alloc(numa.Binding{}, 256<<10)
			if err != nil {
				return err
			}
			defer region.Close()
			chain := mem.NewChain(region.Bytes, mem.Apart)
			flush := func() { mem.Flush(region.Bytes, mem.Apart) }

			cold, warm := fastest(flush, chain.LabelledLap), fastest(func() {}, chain.LabelledLap)
			landing.Stalled = max(1-float64(warm)/float64(cold), 0)
			landing.AfterLoad, err = sampleLaps(func() {
				flush()
				chain.LabelledLap()
			})
			return err
		})
		return landing, err
	})
}

// fastest returns the least time that some work took in several tries, which leaves out interruptions.
func fastest(prepare, work func()) time.Duration {
	least := time.Duration(math.MaxInt64)
	for range 8 {
		prepare()
		start := time.Now()
		work()
		least = min(least, time.Since(start))
	}
	return max(least, 1)
}

// sampleLaps returns the share of the samples in the chase that are just after its load.
func sampleLaps(lap func()) (float64, error) {
	const wanted, ringSize = 64, 64 << 10
	// An interrupt must not take most of a period, even under emulation, where a system call is as slow.
	period := max(100*time.Microsecond, 400*fastest(func() {}, func() { unix.Getppid() }))
	timer := Code{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Exclude: unix.PerfBitExcludeKernel}
	template := unix.PerfEventAttr{Sample: uint64(period), Sample_type: unix.PERF_SAMPLE_IP}
	file, _, err := OpenSampler(timer, Scope{CPU: -1}, template)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	ring, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize()+ringSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return 0, &Problem{Cause: "cannot map a buffer for samples", Fix: "raise ulimit -l", Err: err}
	}
	defer unix.Munmap(ring) //nolint:errcheck // it was just mapped
	if err := (Group{file}).Enable(); err != nil {
		return 0, err
	}

	// The tail is never moved, so the ring does not wrap.
	head, records := &(*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])).Data_head, ring[os.Getpagesize():]
	load, next, end := mem.LapCode()
	var read, inLoop, afterLoad uint64
	enough := func() bool { return inLoop >= wanted || inLoop >= wanted/3 && afterLoad == inLoop }
	for deadline := time.Now().Add(time.Second + 4000*period); !enough(); lap() {
		if time.Now().After(deadline) {
			return 0, errors.New("the timer gave too few samples of a test loop to tell where they land")
		}
		for ; read < atomic.LoadUint64(head); read += uint64(binary.NativeEndian.Uint16(records[read+6:])) {
			kind, pc := binary.NativeEndian.Uint32(records[read:]), binary.NativeEndian.Uint64(records[read+8:])
			if kind == unix.PERF_RECORD_SAMPLE && load <= pc && pc < end {
				inLoop++
			}
			if kind == unix.PERF_RECORD_SAMPLE && pc == next {
				afterLoad++
			}
		}
	}
	return float64(afterLoad) / float64(inLoop), nil
}
