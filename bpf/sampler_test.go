package bpf

import (
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type sampleFunc func(*Sample)

func (f sampleFunc) Sample(s *Sample)    { f(s) }
func (sampleFunc) CallSite(Header, Site) {}

// sampleFaults makes this thread fault on so many pages, and returns the number and weight of the samples.
func sampleFaults(t *testing.T, btfPath string, thinning, pages int) (samples, weight int) {
	runtime.LockOSThread()
	ring, err := newRing(btfPath)
	must(t, err)
	defer ring.Close()
	const source = 3
	sampler, err := ring.NewSampler(source, 0)
	must(t, err)
	defer sampler.Close()
	must(t, sampler.Thin(thinning))

	memory, err := unix.Mmap(-1, 0, pages*os.Getpagesize(), unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	defer func() { must(t, unix.Munmap(memory)) }()
	must(t, unix.Madvise(memory, unix.MADV_NOHUGEPAGE))

	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS, Sample: 1, Sample_type: unix.PERF_SAMPLE_ADDR}
	event, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	must(t, err)
	must(t, sampler.Attach(event))
	for page := range pages {
		memory[page*os.Getpagesize()] = 1
	}
	unix.Close(event)

	ring.Drain(sampleFunc(func(s *Sample) {
		if s.Address-uint64(uintptr(unsafe.Pointer(&memory[0]))) >= uint64(len(memory)) {
			return
		}
		samples, weight = samples+1, weight+int(s.Weight)
		// A goroutine's stack is small, and no more than that should be copied.
		if s.Source != source || s.PID != os.Getpid() || s.TID != unix.Gettid() || s.Regs == nil || len(s.Stack) == 0 || len(s.Stack) > 8<<10 {
			t.Fatalf("source %d, %+v, registers %x, %d bytes of stack", s.Source, s.Header, s.Regs, len(s.Stack))
		}
	}))
	return samples, weight
}

func TestSamplerWorksWithAndWithoutBTF(t *testing.T) {
	for _, btfPath := range []string{kernelBTF, "/no/such/file"} {
		if samples, weight := sampleFaults(t, btfPath, 1, 500); samples != 500 || weight != 500 {
			t.Errorf("%s: 500 faults gave %d samples of weight %d", btfPath, samples, weight)
		}
	}
}

func TestThinningKeepsTheTotal(t *testing.T) {
	if samples, weight := sampleFaults(t, kernelBTF, 10, 5000); samples < 450 || samples > 550 || weight < 4950 || weight > 5050 {
		t.Errorf("5000 faults gave %d samples of weight %d", samples, weight)
	}
}
