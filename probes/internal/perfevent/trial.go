package perfevent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// That an event opens proves little: it may never get a counter, never count or
// never interrupt. A trial runs it on a few milliseconds of work that causes events
// of every kind. Each trial is run once in a process.

// ErrNeverScheduled is the reason for counters that were switched on but never ran.
var ErrNeverScheduled error = &Problem{
	Cause: "the event never got a free counter",
	Fix:   "count fewer events, stop other profilers, or sysctl kernel.nmi_watchdog=0",
}

var errNeverFires = errors.New("the event counts but never fires a sample")

// attempts lets a trial outlast several turns of multiplexing against other users of the PMU.
const attempts = 8

var trials sync.Map

func once[T any](key string, trial func() (T, error)) (T, error) {
	first, _ := trials.LoadOrStore(key, sync.OnceValues(trial))
	return first.(func() (T, error))()
}

// TryCounting returns what a group of codes of one PMU counts in a trial, in all.
func TryCounting(codes ...Code) (uint64, error) {
	return once(fmt.Sprint("count", codes), func() (total uint64, err error) {
		err = onPMU(codes[0], func() error {
			g, err := OpenGroup(codes, Scope{CPU: -1})
			if err != nil {
				return err
			}
			defer g.Close()
			ran, err := exercise(g, func() bool {
				v, _ := g.Read(0)
				return v.TimeRunning > 0 && (v.Value > 0 || v.TimeRunning == v.TimeEnabled)
			})
			for member := range g {
				v, readErr := g.Read(member)
				total, ran, err = total+v.Value, ran || v.TimeRunning > 0, errors.Join(err, readErr)
			}
			if err == nil && !ran {
				return ErrNeverScheduled
			}
			return err
		})
		return total, err
	})
}

// TrySampling says why a code gives no samples in a trial. One that counts nothing there passes.
func TrySampling(code Code) error {
	count, err := TryCounting(code)
	if err != nil || count == 0 {
		return err
	}
	_, err = once(fmt.Sprint("sample", code), func() (struct{}, error) {
		return struct{}{}, onPMU(code, func() error { return awaitSample(code, max(count/8, 2)) })
	})
	return err
}

func awaitSample(code Code, period uint64) error {
	template := unix.PerfEventAttr{Sample: period, Sample_type: unix.PERF_SAMPLE_IP}
	file, _, err := OpenSampler(code, Scope{CPU: -1}, template)
	if err != nil {
		return fmt.Errorf("the event counts but cannot be sampled: %w", err)
	}
	defer file.Close()
	ring, err := unix.Mmap(int(file.Fd()), 0, 2*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return &Problem{Cause: "cannot map a buffer for samples", Fix: "raise ulimit -l", Err: err}
	}
	defer unix.Munmap(ring) //nolint:errcheck // it was just mapped
	head := &(*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])).Data_head
	fired, err := exercise(Group{file}, func() bool { return atomic.LoadUint64(head) > 0 })
	if err == nil && !fired {
		return errNeverFires
	}
	return err
}

// onPMU runs a trial on one of a PMU's CPUs. It takes another goroutine, so that a caller
// that has locked its thread to measure it sees nothing of the trial.
func onPMU(code Code, trial func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		done <- pinned(code.CPUs, trial)
	}()
	return <-done
}

func pinned(list string, trial func() error) error {
	if list == "" {
		return trial()
	}
	before := sysfs.Affinity()
	cpus, _ := sysfs.ParseList(list)
	if sysfs.Pin(cpus...) != nil {
		return ErrOutOfReach
	}
	return errors.Join(trial(), sysfs.Pin(before...))
}

// ErrOutOfReach says that a cpuset keeps this process off a PMU's CPUs, so no trial was run.
var ErrOutOfReach = errors.New("this process may not run on that PMU's CPUs")

// exercise runs the work under a group until done says so, and reports whether it did.
func exercise(g Group, done func() bool) (bool, error) {
	// Where there are several nodes, some of the loads are remote.
	spread, _ := numa.Resolve(numa.Interleave, -1)
	for range attempts {
		region, err := mem.Alloc(spread, 1<<20)
		if err != nil {
			region, err = mem.Alloc(numa.Binding{}, 1<<20)
		}
		if err != nil {
			return false, err
		}
		err = errors.Join(region.SmallPages(), g.Enable())
		mem.CauseEvents(region.Bytes)
		if err = errors.Join(err, g.Disable(), region.Close()); err != nil || done() {
			return err == nil, err
		}
	}
	return false, nil
}

// ByPMU sorts codes into one list for each PMU, without repeats.
func ByPMU(codes []Code) [][]Code {
	var lists [][]Code
	for _, code := range codes {
		i := slices.IndexFunc(lists, func(list []Code) bool { return list[0].PMU == code.PMU })
		if i < 0 {
			lists = append(lists, []Code{code})
		} else if !slices.Contains(lists[i], code) {
			lists[i] = append(lists[i], code)
		}
	}
	return lists
}
