package bpf

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// A Ring carries records from the programs that are loaded on it.
//
// It does without cilium's reader, which copies each record and waits in a system call. The
// unwinder reads only a few words of a stack, and Go's scheduler polls while a system call lasts:
// together they cost more than the unwinding.
type Ring struct {
	ring, scratches *ebpf.Map
	kernelTypes     func() (kernelTypes, error)

	wakeups *os.File // the ring again, for Go's poller
	// Each mapping starts with a page that holds a position. The records follow the producer's.
	consumer, producer []byte
	sample             Sample
}

// NewRing creates an empty ring.
func NewRing() (*Ring, error) {
	return newRing(kernelBTF)
}

func newRing(btfPath string) (_ *Ring, err error) {
	if err := checkDescriptors(); err != nil {
		return nil, err
	}
	r := &Ring{kernelTypes: sync.OnceValues(func() (kernelTypes, error) { return readKernelTypes(btfPath) })}
	go r.kernelTypes() //nolint:errcheck // This is only a head start.
	defer func() {
		if err != nil {
			r.Close()
		}
	}()

	spec, err := loadSample()
	if err != nil {
		return nil, err
	}
	if r.ring, err = ebpf.NewMap(spec.Maps["ring"]); err != nil {
		return nil, err
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	scratches := spec.Maps["scratches"]
	scratches.MaxEntries = uint32(cpus)
	if r.scratches, err = ebpf.NewMap(scratches); err != nil {
		return nil, err
	}
	if err := r.openForReading(); err != nil {
		return nil, fmt.Errorf("open the ring of samples: %w", err)
	}
	return r, nil
}

func (r *Ring) openForReading() (err error) {
	page := os.Getpagesize()
	if r.consumer, err = unix.Mmap(r.ring.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	// The kernel repeats the ring after its end, so no record wraps. None is larger than a scratch.
	size := page + int(r.ring.MaxEntries()+r.scratches.ValueSize())
	if r.producer, err = unix.Mmap(r.ring.FD(), int64(page), size, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return err
	}
	if err := unix.SetNonblock(r.ring.FD(), true); err != nil {
		return err
	}
	fd, err := unix.FcntlInt(uintptr(r.ring.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	r.wakeups = os.NewFile(uintptr(fd), "ring")
	return r.wakeups.SetReadDeadline(time.Time{}) // fails if the poller has refused it
}

// Wait blocks until the ring starts to fill, or for so long. It returns false once Interrupt has
// been called.
func (r *Ring) Wait(patience time.Duration) bool {
	if conn, err := r.wakeups.SyscallConn(); err == nil && r.wakeups.SetReadDeadline(time.Now().Add(patience)) == nil {
		waited := false
		err = conn.Read(func(uintptr) (done bool) {
			// The call for help may have come before the wait.
			done, waited = waited || r.produced().Load()-r.consumed().Load() >= uint64(r.ring.MaxEntries())/8, true
			return done
		})
		return err == nil || os.IsTimeout(err)
	}
	return false
}

// Interrupt ends Wait for good.
func (r *Ring) Interrupt() {
	r.wakeups.Close()
}

func (r *Ring) produced() *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&r.producer[0])) }
func (r *Ring) consumed() *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&r.consumer[0])) }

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
	CallSite(Header, Site)
}

// Drain passes on the records that the ring holds now.
func (r *Ring) Drain(handler Handler) {
	records := r.producer[os.Getpagesize():]
	for at, end := r.consumed().Load(), r.produced().Load(); at < end; {
		record := records[at%uint64(r.ring.MaxEntries()):]
		size := atomic.LoadUint32((*uint32)(unsafe.Pointer(&record[0])))
		if size&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			runtime.Gosched() // another CPU is copying it in
			continue
		}
		r.deliver(record[unix.BPF_RINGBUF_HDR_SZ:][:size], handler)
		at += uint64(unix.BPF_RINGBUF_HDR_SZ+size+7) &^ 7
		r.consumed().Store(at)
	}
}

func (r *Ring) deliver(raw []byte, handler Handler) {
	const sourceCallSite = 0xffff
	call := (*countAnnouncement)(unsafe.Pointer(&raw[0])) // every record starts like one
	header := Header{call.Header.Time, int(call.Header.Pid), int(call.Header.Tid), int(call.Header.Cpu), call.Header.Comm}
	if call.Header.Source == sourceCallSite {
		handler.CallSite(header, call.Site.decode())
	} else {
		r.sample.decode(header, raw)
		handler.Sample(&r.sample)
	}
}

// Close frees the ring, once the programs on it are closed too.
func (r *Ring) Close() {
	r.wakeups.Close()
	_ = unix.Munmap(r.consumer) // either may never have been mapped
	_ = unix.Munmap(r.producer)
	r.ring.Close()
	r.scratches.Close()
}
