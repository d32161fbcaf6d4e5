// Package perfevent opens and reads the kernel's perf events.
package perfevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	perf "github.com/hodgesds/perf-utils"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Code is the part of a perf_event_attr that says what to count.
type Code struct {
	Type                     uint32
	Config, Config1, Config2 uint64
	Exclude                  uint64 // unix.PerfBitExclude...
	Precise                  int    // the highest precise_ip to try when sampling

	PMU  string // in sysfs; empty for the kernel's own events
	CPUs string // those that the PMU covers, if not all
}

// Covers reports whether the code can count on a CPU. Every code covers -1.
func (c Code) Covers(cpu int) bool {
	cpus, _ := sysfs.ParseList(c.CPUs)
	return cpu == -1 || c.CPUs == "" || slices.Contains(cpus, cpu)
}

// Scope is where an event counts.
type Scope struct {
	PID     int      // a thread; 0 for the calling one, -1 for all on CPU
	CPU     int      // -1 for whichever the thread runs on
	Cgroup  *os.File // in place of PID; needs a CPU
	Inherit bool     // also the threads and processes that it starts from now on
}

// Attr completes a template with a code and a scope. The event starts switched off.
func (c Code) Attr(s Scope, attr unix.PerfEventAttr) unix.PerfEventAttr {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Type, attr.Config, attr.Ext1, attr.Ext2 = c.Type, c.Config, c.Config1, c.Config2
	// Each is read by itself: a group read of inherited events fails while a child forks or exits.
	attr.Read_format = unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING
	attr.Bits |= c.Exclude | unix.PerfBitDisabled
	if s.Inherit {
		attr.Bits |= unix.PerfBitInherit
	}
	return attr
}

// UserOnly reports whether this process may count user code but not the kernel.
var UserOnly = sync.OnceValue(func() bool {
	open := func(attr unix.PerfEventAttr) error {
		fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err == nil {
			unix.Close(fd)
		}
		return err
	}
	user := perf.CPUTaskClockEventAttr()
	all := user
	all.Bits = 0
	return open(all) != nil && open(user) == nil
})

// open leaves the kernel out where it must. Its errors are in plain words.
func open(attr unix.PerfEventAttr, s Scope, leader *os.File) (*os.File, error) {
	if UserOnly() && attr.Bits&unix.PerfBitExcludeUser == 0 {
		attr.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	}
	target, group, flags := s.PID, -1, unix.PERF_FLAG_FD_CLOEXEC
	if s.Cgroup != nil {
		s.PID, target, flags = -1, int(s.Cgroup.Fd()), flags|unix.PERF_FLAG_PID_CGROUP
	}
	if leader != nil {
		group = int(leader.Fd())
	}
	fd, err := unix.PerfEventOpen(&attr, target, s.CPU, group, flags)
	if err != nil {
		return nil, ExplainOpen(sysfs.Host, err, s.PID)
	}
	return os.NewFile(uintptr(fd), "perf event"), nil
}

// Group is counters that the kernel runs together or not at all. The first leads.
type Group []*os.File

// OpenGroup opens counters, switched off.
func OpenGroup(codes []Code, s Scope) (Group, error) {
	var (
		g      Group
		leader *os.File
	)
	for _, code := range codes {
		attr := code.Attr(s, unix.PerfEventAttr{})
		if leader != nil { // it follows the leader's switch
			attr.Bits &^= unix.PerfBitDisabled
		}
		file, err := open(attr, s, leader)
		if err != nil {
			g.Close()
			return nil, err
		}
		g = append(g, file)
		leader = g[0]
	}
	return g, nil
}

// Enable switches the group on, in the threads that have inherited it too.
func (g Group) Enable() error { return g.ioctl(unix.PERF_EVENT_IOC_ENABLE) }

// Disable switches it off.
func (g Group) Disable() error { return g.ioctl(unix.PERF_EVENT_IOC_DISABLE) }

func (g Group) ioctl(request uint) error {
	return os.NewSyscallError("switch a counter", unix.IoctlSetInt(int(g[0].Fd()), request, 0))
}

// Read returns the count and times of one member.
func (g Group) Read(member int) (perf.ProfileValue, error) {
	var b [24]byte
	if _, err := g[member].Read(b[:]); err != nil {
		return perf.ProfileValue{}, fmt.Errorf("read a counter: %w", err)
	}
	word := binary.NativeEndian.Uint64
	return perf.ProfileValue{Value: word(b[:]), TimeEnabled: word(b[8:]), TimeRunning: word(b[16:])}, nil
}

// Close releases the counters.
func (g Group) Close() {
	for _, file := range g {
		file.Close()
	}
}

// SetPeriod changes a sampling event's period or, if it was opened with one, its frequency.
// The kernel abandons the period that is under way.
func (g Group) SetPeriod(period uint64) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, g[0].Fd(), unix.PERF_EVENT_IOC_PERIOD, uintptr(unsafe.Pointer(&period)))
	if errno != 0 {
		return os.NewSyscallError("change the sampling rate", errno)
	}
	return nil
}

// OpenSampler opens a sampling event, switched off, as precisely as the code asks and the host
// allows. It returns the precise_ip that it got.
func OpenSampler(code Code, s Scope, template unix.PerfEventAttr) (_ *os.File, precision int, _ error) {
	for precision = code.Precise; ; precision-- {
		file, err := open(precise(code.Attr(s, template), precision), s, nil)
		// Many hypervisors pass on the counters but not precise sampling.
		refused := errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENXIO)
		if precision == 0 || !refused {
			return file, precision, err
		}
	}
}

// generalRegisters are amd64's, in the numbering of asm/perf_regs.h. The mask is valid on the other
// architectures too.
const generalRegisters = 0xff01ff

func precise(attr unix.PerfEventAttr, precision int) unix.PerfEventAttr {
	if precision > 0 {
		attr.Bits |= uint64(precision) * unix.PerfBitPreciseIPBit1
		// The hardware saves the data address and the registers only if asked. A BPF program that
		// takes stacks cannot attach to a precise event without a call chain (kernel/events/core.c).
		attr.Sample_type |= unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_REGS_INTR | unix.PERF_SAMPLE_CALLCHAIN
		attr.Sample_regs_intr = generalRegisters
	}
	return attr
}
