package spaces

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
)

// The rings of all CPUs share ringBudget bytes, but none is smaller than minRing.
const (
	ringBudget = 2 << 20
	minRing    = 128 << 10
)

// A sideband reads perf's records of forks, execs, exits and executable mappings, which need
// neither BTF nor tracefs.
//
// Its events are on CPUs and not on tasks. A task's events cost time at each context switch, and
// the kernel removes them when the task runs a setuid program.
type sideband struct {
	rings []ring
	stop  int // an eventfd
}

type ring struct {
	cpu, event int
	memory     []byte
	data       bool // it has the mappings of data
}

// openSideband reports on all tasks on the CPUs or, if a cgroup is given, on those in it.
//
// Data is mapped far more often than code, and needs no file opened. So its records have rings of
// their own, which wake nobody until they fill, and whose overflow costs no stack its names.
func openSideband(cpus []int, cgroup *os.File, data bool) (*sideband, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	s := &sideband{stop: stop}
	size := max(minRing, ringBudget>>bits.Len(uint(len(cpus))))
	wanted := make([]ring, len(cpus))
	for i, cpu := range cpus {
		wanted[i].cpu = cpu
		if data {
			wanted = append(wanted, ring{cpu: cpu, data: true})
		}
	}
	for _, r := range wanted {
		err := r.open(cgroup, size)
		if err != nil {
			s.close()
			return nil, fmt.Errorf("follow the mappings on CPU %d: %w", r.cpu, err)
		}
		s.rings = append(s.rings, r)
	}
	return s, nil
}

// WithTimestamps makes an event's records carry their time, in the form that [Tracker.Redirect] needs.
func WithTimestamps(attr unix.PerfEventAttr) unix.PerfEventAttr {
	attr.Sample_type |= unix.PERF_SAMPLE_TIME
	attr.Bits |= unix.PerfBitSampleIDAll | unix.PerfBitUseClockID
	attr.Clockid = unix.CLOCK_MONOTONIC
	return attr
}

func (r *ring) open(cgroup *os.File, size int) (err error) {
	const records = unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask
	attr := WithTimestamps(unix.PerfEventAttr{
		Size:   uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Type:   unix.PERF_TYPE_SOFTWARE,
		Config: unix.PERF_COUNT_SW_DUMMY,
		Bits:   records | unix.PerfBitWatermark,
		Wakeup: 1,
	})
	if r.data {
		size = minRing
		attr.Bits = attr.Bits&^records | unix.PerfBitMmapData | unix.PerfBitMmap2
		attr.Wakeup = minRing / 4
	}
	target, flags := -1, unix.PERF_FLAG_FD_CLOEXEC
	if cgroup != nil {
		target, flags = int(cgroup.Fd()), flags|unix.PERF_FLAG_PID_CGROUP
	}
	if r.event, err = unix.PerfEventOpen(&attr, target, r.cpu, -1, flags); err != nil {
		return err
	}
	r.memory, err = unix.Mmap(r.event, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(r.event)
	}
	return err
}

// wait blocks until there may be changes. It returns false once interrupt has been called.
func (s *sideband) wait() bool {
	waiting := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	for _, r := range s.rings {
		waiting = append(waiting, unix.PollFd{Fd: int32(r.event), Events: unix.POLLIN})
	}
	_, err := unix.Poll(waiting, -1)
	return waiting[0].Revents == 0 && (err == nil || errors.Is(err, unix.EINTR))
}

// interrupt ends wait for good.
func (s *sideband) interrupt() {
	unix.Write(s.stop, binary.NativeEndian.AppendUint64(nil, 1)) //nolint:errcheck // Only an overflow fails.
}

// drain appends the changes so far. Only those of one CPU are in order.
func (s *sideband) drain(changes []change) []change {
	for _, r := range s.rings {
		changes = r.drain(changes)
	}
	return changes
}

func (r ring) drain(changes []change) []change {
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.memory[0]))
	data := r.memory[os.Getpagesize():]
	for control.Data_tail < atomic.LoadUint64(&control.Data_head) {
		// Records are aligned, so a header never wraps.
		rest := data[control.Data_tail%uint64(len(data)):]
		size := int(binary.NativeEndian.Uint16(rest[headerSize-2:]))
		record := rest[:min(size, len(rest))]
		if size > len(rest) {
			record = slices.Concat(rest, data[:size-len(rest)])
		}
		c, ok := decode(record)
		if r.data && c.kind == dropped {
			c.kind = droppedData
		}
		duplicate := r.data && c.kind == mapped // The kernel sends mappings of code to both rings.
		if ok && !duplicate {
			changes = append(changes, c)
		}
		atomic.AddUint64(&control.Data_tail, uint64(size))
	}
	return changes
}

func (s *sideband) close() {
	for _, r := range s.rings {
		unix.Munmap(r.memory) //nolint:errcheck // It is a whole mapping.
		unix.Close(r.event)
	}
	unix.Close(s.stop)
}

func eventID(event int) (id uint64, err error) {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(event), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	if errno != 0 {
		return 0, os.NewSyscallError("get an event's ID", errno)
	}
	return id, nil
}
