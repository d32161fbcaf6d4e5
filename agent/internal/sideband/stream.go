// Package sideband reports the forks, execs, exits and executable mappings of a target as they
// happen. It reads perf's records of them, which need neither BTF nor tracefs.
package sideband

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
)

const (
	// The rings of all CPUs share ringBudget bytes, but none is smaller than minRing.
	ringBudget = 2 << 20
	minRing    = 128 << 10
	// A thread needs an event on each CPU. Past maxEvents, watching every process is cheaper.
	maxEvents = 1 << 14
)

// A Stream holds the changes that have not been drained yet.
type Stream struct {
	rings  []ring
	events []int
	stop   int // an eventfd
}

// Open makes a stream for a host with these CPUs online. It watches nothing yet.
func Open(cpus []int) (*Stream, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	s := &Stream{stop: stop}
	size := max(minRing, ringBudget>>bits.Len(uint(len(cpus))))
	for _, cpu := range cpus {
		r, err := openRing(cpu, size)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("make a ring for CPU %d: %w", cpu, err)
		}
		s.rings = append(s.rings, r)
	}
	return s, nil
}

// Watch replaces what the stream watches with whatever can run in the scopes.
func (s *Stream) Watch(scopes []counters.Scope) error {
	s.unwatch()
	targets, flags := []int{-1}, 0
	switch {
	case scopes[0].Cgroup != nil:
		targets, flags = []int{int(scopes[0].Cgroup.Fd())}, unix.PERF_FLAG_PID_CGROUP
	case scopes[0].PID > 0 && len(scopes)*len(s.rings) <= maxEvents:
		targets = nil
		for _, scope := range scopes {
			targets = append(targets, scope.PID)
		}
	}

	const what = unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask
	for _, target := range targets {
		for _, r := range s.rings {
			event, err := openEvent(what|unix.PerfBitInherit, target, r.cpu, flags)
			if errors.Is(err, unix.ESRCH) {
				break
			}
			if err == nil {
				s.events = append(s.events, event)
				err = unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_OUTPUT, r.owner)
			}
			if errors.Is(err, unix.EMFILE) {
				return fmt.Errorf("%w, as each thread takes one for each CPU: raise ulimit -Hn", err)
			} else if err != nil {
				return fmt.Errorf("follow the target's mappings: %w", err)
			}
		}
	}
	return nil
}

func (s *Stream) unwatch() {
	for _, event := range s.events {
		unix.Close(event)
	}
	s.events = nil
}

// Wait blocks until there may be changes. It returns false once Interrupt has been called.
func (s *Stream) Wait() bool {
	waiting := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	for _, r := range s.rings {
		waiting = append(waiting, unix.PollFd{Fd: int32(r.owner), Events: unix.POLLIN})
	}
	_, err := unix.Poll(waiting, -1)
	return waiting[0].Revents == 0 && (err == nil || errors.Is(err, unix.EINTR))
}

// Interrupt ends Wait for good.
func (s *Stream) Interrupt() {
	unix.Write(s.stop, binary.NativeEndian.AppendUint64(nil, 1)) //nolint:errcheck // Only an overflow fails.
}

// Drain passes on the changes so far. Only those of one CPU are in order.
func (s *Stream) Drain(each func(Change)) {
	for _, r := range s.rings {
		r.drain(each)
	}
}

// Close frees the stream.
func (s *Stream) Close() {
	s.unwatch()
	for _, r := range s.rings {
		unix.Munmap(r.memory) //nolint:errcheck // It is a whole mapping.
		unix.Close(r.owner)
	}
	unix.Close(s.stop)
}

// A ring belongs to an idle event of this process, so that it outlives any of the target's threads.
type ring struct {
	cpu, owner int
	memory     []byte
}

func openEvent(bits uint64, target, cpu, flags int) (int, error) {
	attr := unix.PerfEventAttr{
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Type:        unix.PERF_TYPE_SOFTWARE,
		Config:      unix.PERF_COUNT_SW_DUMMY,
		Sample_type: unix.PERF_SAMPLE_TIME,
		Bits:        bits | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID | unix.PerfBitWatermark,
		Clockid:     unix.CLOCK_MONOTONIC,
		Wakeup:      1,
	}
	return unix.PerfEventOpen(&attr, target, cpu, -1, flags|unix.PERF_FLAG_FD_CLOEXEC)
}

func openRing(cpu, size int) (ring, error) {
	owner, err := openEvent(unix.PerfBitDisabled, os.Getpid(), cpu, 0)
	if err != nil {
		return ring{}, err
	}
	memory, err := unix.Mmap(owner, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(owner)
	}
	return ring{cpu, owner, memory}, err
}

func (r ring) drain(each func(Change)) {
	control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.memory[0])), r.memory[os.Getpagesize():]
	for control.Data_tail < atomic.LoadUint64(&control.Data_head) {
		// Records are aligned, so a header never wraps.
		rest := data[control.Data_tail%uint64(len(data)):]
		size := int(binary.NativeEndian.Uint16(rest[headerSize-2:]))
		record := rest[:min(size, len(rest))]
		if size > len(rest) {
			record = slices.Concat(rest, data[:size-len(rest)])
		}
		change, ok := decode(record)
		atomic.AddUint64(&control.Data_tail, uint64(size))
		if ok {
			each(change)
		}
	}
}
