package bpf

import (
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// Each CPU has a ring of its own, up to maxRings. Past that some share one, and turn to the next
	// when they find it locked.
	maxRings = 16
	// The rings share ringBudget bytes, but none is smaller than minRing.
	ringBudget = 16 << 20
	minRing    = 2 << 20
	// maxRecord is more than a struct scratch, and a multiple of every page size.
	maxRecord = 128 << 10
)

// Rings carry records from the kernel.
//
// They are read in place, without cilium's reader, which copies every stack and maps each ring
// twice. BenchmarkReaders compares the two.
type Rings struct {
	array   *ebpf.Map
	rings   []ring
	wakeups *os.File // an epoll set of the rings, which waits in Go's poller and so holds no thread
	sample  Sample
}

type ring struct {
	buffer *ebpf.Map
	size   uint64
	// Each mapping starts with a page that holds a position. The records follow the producer's.
	consumer, producer []byte

	// During a drain, next is the first unread record before the position end, or nil.
	next []byte
	end  uint64
}

func newRings(spec *ebpf.MapSpec, cpus int) (_ *Rings, err error) {
	r := &Rings{rings: make([]ring, min(cpus, maxRings))}
	defer func() {
		if err != nil {
			r.close()
			err = fmt.Errorf("make the rings for samples: %w", err)
		}
	}()
	spec.MaxEntries = uint32(len(r.rings))
	spec.InnerMap.MaxEntries = uint32(max(minRing, ringBudget>>bits.Len32(spec.MaxEntries-1)))
	if r.array, err = ebpf.NewMap(spec); err != nil {
		return nil, err
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(epoll, true) // setting the deadline below fails if this has
	r.wakeups = os.NewFile(uintptr(epoll), "rings")

	// Each insertion into the array waits for a grace period.
	var opening errgroup.Group
	for i := range r.rings {
		opening.Go(func() error {
			if err := r.rings[i].open(spec.InnerMap, epoll); err != nil {
				return err
			}
			return r.array.Put(uint32(i), r.rings[i].buffer)
		})
	}
	if err := opening.Wait(); err != nil {
		return nil, err
	}
	if err := r.wakeups.SetReadDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *ring) open(spec *ebpf.MapSpec, epoll int) (err error) {
	if r.buffer, err = ebpf.NewMap(spec); err != nil {
		return err
	}
	r.size = uint64(spec.MaxEntries)
	fd, page := r.buffer.FD(), os.Getpagesize()
	if r.consumer, err = unix.Mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	// The kernel repeats the ring after its end, so no record wraps.
	r.producer, err = unix.Mmap(fd, int64(page), page+int(r.size)+maxRecord, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	return unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
}

// Wait blocks until a program asks for its records to be read, or until the timeout. It returns
// false once Interrupt has been called.
func (r *Rings) Wait(timeout time.Duration) bool {
	conn, err := r.wakeups.SyscallConn()
	if err != nil || r.wakeups.SetReadDeadline(time.Now().Add(timeout)) != nil {
		return false
	}
	err = conn.Read(func(epoll uintptr) bool {
		var events [maxRings]unix.EpollEvent
		woken, _ := unix.EpollWait(int(epoll), events[:], 0) // it cannot be interrupted, as it does not block
		return woken > 0
	})
	return err == nil || os.IsTimeout(err)
}

// Interrupt ends Wait for good.
func (r *Rings) Interrupt() {
	r.wakeups.Close()
}

// A Header says when and in which task a record was made.
type Header struct {
	// Time is in nanoseconds of CLOCK_MONOTONIC.
	Time uint64
	// PID and TID are numbers of this process's PID namespace, or 0 for a task that it can't see.
	PID, TID int
	CPU      int
	// Comm is the thread's name, padded with zeros.
	Comm [16]byte
}

// A Handler receives records. They and their slices are valid only during the call, and read-only.
type Handler interface {
	Sample(*Sample)
	Wait(*Sample)
	CallSite(Header, Site)
	// NewCPU says that the target has run on a CPU that is not sampled. See Target.WatchCPUs.
	NewCPU(cpu int)
	// Hotplug says that a CPU is coming online. Any events that it had before are dead.
	Hotplug(cpu int)
}

// Drain passes on the records that the rings hold now, in order of time.
func (r *Rings) Drain(handler Handler) {
	for i := range r.rings {
		r.rings[i].end = position(r.rings[i].producer).Load()
		r.rings[i].peek()
	}
	for oldest := r.oldest(); oldest != nil; oldest = r.oldest() {
		r.deliver(oldest.next, handler)
		position(oldest.consumer).Add(uint64(unix.BPF_RINGBUF_HDR_SZ+len(oldest.next)+7) &^ 7)
		oldest.peek()
	}
}

func (r *Rings) oldest() (oldest *ring) {
	for i := range r.rings {
		ring := &r.rings[i]
		if ring.next != nil && (oldest == nil || view(ring.next).Header.Time < view(oldest.next).Header.Time) {
			oldest = ring
		}
	}
	return oldest
}

func position(mapping []byte) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&mapping[0]))
}

// peek sets next.
func (r *ring) peek() {
	r.next = nil
	at := position(r.consumer).Load()
	if at >= r.end {
		return
	}
	record := r.producer[uint64(os.Getpagesize())+at%r.size:]
	size := (*atomic.Uint32)(unsafe.Pointer(&record[0]))
	for size.Load()&unix.BPF_RINGBUF_BUSY_BIT != 0 {
		runtime.Gosched() // another CPU is copying it in
	}
	r.next = record[unix.BPF_RINGBUF_HDR_SZ:][:size.Load()]
}

// view shows a record as a call site's. The header, which comes first, is the same in all.
func view(raw []byte) *countAnnouncement {
	return (*countAnnouncement)(unsafe.Pointer(&raw[0]))
}

// The values of enum record_kind.
const (
	recordSample = iota
	recordCallSite
	recordNewCPU
	recordHotplug
	recordWait
)

func (r *Rings) deliver(raw []byte, handler Handler) {
	h := &view(raw).Header
	header := Header{Time: h.Time, PID: int(h.Pid), TID: int(h.Tid), CPU: int(h.Cpu), Comm: h.Comm}
	switch h.Kind {
	case recordSample:
		r.sample.decode(header, raw)
		handler.Sample(&r.sample)
	case recordWait:
		r.sample.decode(header, raw)
		handler.Wait(&r.sample)
	case recordCallSite:
		handler.CallSite(header, view(raw).Site.decode())
	case recordNewCPU:
		handler.NewCPU(header.CPU)
	case recordHotplug:
		handler.Hotplug(header.CPU)
	}
}

// close frees whatever has been opened.
func (r *Rings) close() {
	r.wakeups.Close()
	for _, ring := range r.rings {
		_ = unix.Munmap(ring.consumer) // either may never have been mapped
		_ = unix.Munmap(ring.producer)
		ring.buffer.Close()
	}
	r.array.Close()
}
