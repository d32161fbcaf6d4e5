package bpf

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// A Ring carries records from the programs that are loaded on it.
type Ring struct {
	ring, scratches *ebpf.Map
	reader          *ringbuf.Reader
	buffer          ringbuf.Record
	kernelTypes     *btf.Spec
	hasBTF          bool
}

// NewRing creates an empty ring.
func NewRing() (*Ring, error) {
	return newRing(kernelBTF)
}

const kernelBTF = "/sys/kernel/btf/vmlinux"

func newRing(btfPath string) (_ *Ring, err error) {
	r := new(Ring)
	defer func() {
		if err != nil {
			r.Close()
		}
	}()

	if _, err = os.Stat(btfPath); err == nil {
		r.hasBTF = true
		r.kernelTypes, err = btf.LoadKernelSpec()
	} else {
		// Against no types at all, every relocation fails in code that has_btf makes dead.
		r.kernelTypes, err = new(btf.Builder).Spec()
	}
	if err != nil {
		return nil, fmt.Errorf("read the kernel's BTF: %w", err)
	}

	spec, err := loadSample()
	if err != nil {
		return nil, err
	}
	if r.ring, err = ebpf.NewMap(spec.Maps["ring"]); err != nil {
		return nil, err
	}
	scratches := spec.Maps["scratches"]
	scratches.MaxEntries = uint32(ebpf.MustPossibleCPU())
	if r.scratches, err = ebpf.NewMap(scratches); err != nil {
		return nil, err
	}
	if r.reader, err = ringbuf.NewReader(r.ring); err != nil {
		return nil, err
	}
	return r, nil
}

// load puts a collection into the kernel, sharing this ring's maps.
func (r *Ring) load(spec *ebpf.CollectionSpec, constants map[string]any, objects any) error {
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return fmt.Errorf("find this process's PID namespace: %w", err)
	}
	const initialNamespace = 0xEFFFFFFC // PROC_PID_INIT_INO
	if namespace.Ino != initialNamespace {
		// The helper wants the kernel's own encoding of a device number.
		constants["pidns_device"] = uint64(unix.Major(namespace.Dev))<<20 | uint64(unix.Minor(namespace.Dev))
		constants["pidns_inode"] = namespace.Ino
	}
	constants["has_btf"] = r.hasBTF
	for name, value := range constants {
		if err := spec.Variables[name].Set(value); err != nil {
			return err
		}
	}

	shared := map[string]*ebpf.Map{"ring": r.ring}
	if scratches := spec.Maps["scratches"]; scratches != nil {
		scratches.MaxEntries = r.scratches.MaxEntries()
		shared["scratches"] = r.scratches
	}
	return spec.LoadAndAssign(objects, &ebpf.CollectionOptions{
		MapReplacements: shared,
		Programs:        ebpf.ProgramOptions{KernelTypes: r.kernelTypes},
	})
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

// A Handler receives records. They and their slices are valid only during the call.
type Handler interface {
	Sample(*Sample)
	CallSite(Header, Site)
}

// Wake makes the current or the next call of Read stop waiting.
func (r *Ring) Wake() error {
	return r.reader.Flush()
}

// Read passes records to the handler. It returns once it finds the ring empty after the deadline,
// or after a call of Wake.
func (r *Ring) Read(deadline time.Time, handler Handler) error {
	r.reader.SetDeadline(deadline)
	var sample Sample
	for {
		err := r.reader.ReadInto(&r.buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, ringbuf.ErrFlushed) {
			return nil
		}
		if err != nil {
			return err
		}

		raw := r.buffer.RawSample
		const sourceCallSite = 0xffff
		if call := (*countAnnouncement)(unsafe.Pointer(&raw[0])); call.Header.Source == sourceCallSite {
			handler.CallSite(decodeHeader(raw), Site{call.Site.Image, call.Site.Function, call.Site.ReturnAddress})
		} else {
			sample.decode(raw)
			handler.Sample(&sample)
		}
	}
}

func decodeHeader(raw []byte) Header {
	header := &(*countAnnouncement)(unsafe.Pointer(&raw[0])).Header
	return Header{header.Time, int(header.Pid), int(header.Tid), int(header.Cpu), header.Comm}
}

// Close frees the ring, once the programs on it are closed too.
func (r *Ring) Close() {
	if r.reader != nil {
		r.reader.Close()
	}
	r.ring.Close()
	r.scratches.Close()
}
