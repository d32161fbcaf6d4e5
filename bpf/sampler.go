package bpf

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Sampler turns the overflows of perf events into samples.
type Sampler struct {
	objects sampleObjects
}

// NewSampler loads a sampler whose samples carry the given source.
//
// With an interval, its events should overflow every time, and it picks about one in each
// interval on each CPU, at random. It takes more while it has seen few.
func (r *Ring) NewSampler(source int, interval time.Duration) (*Sampler, error) {
	spec, err := loadSample()
	if err != nil {
		return nil, err
	}
	s := new(Sampler)
	constants := map[string]any{"source": uint32(source), "interval": uint64(interval)}
	if err := r.load(spec, constants, &s.objects); err != nil {
		return nil, err
	}
	return s, nil
}

// Attach samples the event of a descriptor, and those that inherit from it, until the event is closed.
func (s *Sampler) Attach(event int) error {
	return unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, s.objects.OnOverflow.FD())
}

// Thin keeps about one sample in every n from now on, with the weight of them all.
func (s *Sampler) Thin(n int) error {
	return s.objects.Thinning.Set(uint64(n))
}

// Lost returns the number and the weight of the samples that the ring had no room for.
func (s *Sampler) Lost() (samples, weight uint64, err error) {
	var paces []samplePace
	err = s.objects.Paces.Lookup(uint32(0), &paces)
	for _, pace := range paces {
		samples += pace.LostSamples
		weight += pace.LostWeight
	}
	return samples, weight, err
}

// Close releases the sampler.
func (s *Sampler) Close() {
	s.objects.Close()
}

// A Sample is the state of one thread at an overflow.
type Sample struct {
	Header
	Source int
	// Weight is the number of events that the sample stands for.
	Weight uint64
	// PC is where the event happened. Address is that of its data, or 0.
	PC, Address uint64
	// Kernel holds the kernel's program counters, leaf first.
	Kernel []uint64
	// Regs starts with the user's struct pt_regs. It is nil if the thread has no user half, or if
	// UserUnknown is set: without BTF, amd64 and arm64 cannot find them from inside the kernel.
	Regs        []uint64
	UserUnknown bool
	// Stack is the user's memory from the stack pointer up.
	Stack []byte
	// Goroutine is set when a Go thread has left a goroutine's stack for its own.
	Goroutine struct {
		SP, Base uint64
		Stack    []byte
	}
}

// The values of enum user_state.
const (
	userUnknown = 1
	userCopied  = 2
)

func (s *Sample) decode(header Header, raw []byte) {
	fixed := (*sampleSample)(unsafe.Pointer(&raw[0]))
	*s = Sample{
		Header:      header,
		Source:      int(fixed.Header.Source),
		Weight:      fixed.Weight,
		PC:          fixed.Pc,
		Address:     fixed.Address,
		UserUnknown: fixed.UserState == userUnknown,
	}
	data := raw[unsafe.Sizeof(*fixed):]
	if fixed.KernelSize > 0 {
		s.Kernel = unsafe.Slice((*uint64)(unsafe.Pointer(&data[0])), fixed.KernelSize/8)
	}
	if fixed.UserState == userCopied {
		data = data[fixed.KernelSize:]
		s.Regs, s.Stack = fixed.Regs[:], data[:fixed.StackSize]
		s.Goroutine.SP, s.Goroutine.Base = fixed.GoroutineSp, fixed.GoroutineBase
		s.Goroutine.Stack = data[fixed.StackSize:]
	}
}
