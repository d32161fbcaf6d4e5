package bpf

import (
	"math"
	"os"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type sampleFunc func(*Sample)

func (f sampleFunc) Sample(s *Sample)    { f(s) }
func (f sampleFunc) Wait(s *Sample)      { f(s) }
func (sampleFunc) CallSite(Header, Site) {}
func (sampleFunc) NewCPU(int)            {}
func (sampleFunc) Hotplug(int)           {}

// sampleFaults samples every page fault on the CPU to which it pins this thread, with the thread for its target.
func sampleFaults(t testing.TB, btfPath string, interval time.Duration) (*Target, *Sampler) {
	testbed.NeedRoot(t)
	runtime.LockOSThread() // the thread ends with the test
	var allowed, one unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	must(t, unix.SchedSetaffinity(0, &one))

	target, err := newTarget(ByThread, btfPath)
	must(t, err)
	t.Cleanup(target.Close)
	must(t, target.Choose(unix.Gettid()))
	sampler, err := target.NewSampler(1)
	must(t, err)
	t.Cleanup(sampler.Close)
	must(t, sampler.SetRate(interval, 1))

	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS, Sample: 1, Sample_type: unix.PERF_SAMPLE_ADDR}
	event, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	must(t, err)
	defer unix.Close(event) // the sampler holds it
	must(t, sampler.Attach(event, 0, Software, 0))
	return target, sampler
}

// fault touches fresh pages, and returns a function that says which of them holds an address, or -1.
func fault(t testing.TB, pages int) (pageOf func(address uint64) int) {
	memory, err := unix.Mmap(-1, 0, pages*os.Getpagesize(), unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(memory)) })
	must(t, unix.Madvise(memory, unix.MADV_NOHUGEPAGE))
	for page := range pages {
		memory[page*os.Getpagesize()] = 1
	}
	return func(address uint64) int {
		if offset := address - uint64(uintptr(unsafe.Pointer(&memory[0]))); offset < uint64(len(memory)) {
			return int(offset) / os.Getpagesize()
		}
		return -1
	}
}

func TestSamplerWorksWithAndWithoutBTF(t *testing.T) {
	for name, btfPath := range map[string]string{"with": kernelBTF, "without": "/no/such/file"} {
		t.Run(name, func(t *testing.T) {
			target, _ := sampleFaults(t, btfPath, 0)
			pageOf := fault(t, 500)
			var weight int64
			target.Rings.Drain(sampleFunc(func(s *Sample) {
				if pageOf(s.Address) < 0 {
					return
				}
				weight += s.Weight
				// A goroutine's stack is small, and no more than that should be copied.
				if s.Weight != 1 || s.PID != os.Getpid() || s.TID != unix.Gettid() || s.Regs == nil || len(s.Stack) == 0 || len(s.Stack) > 8<<10 {
					t.Fatalf("weight %d, %+v, registers %x, %d bytes of stack", s.Weight, s.Header, s.Regs, len(s.Stack))
				}
			}))
			if weight != 500 {
				t.Errorf("500 faults gave a weight of %d", weight)
			}
		})
	}
}

func TestOnlyTheTargetLeavesTheKernel(t *testing.T) {
	target, _ := sampleFaults(t, kernelBTF, 0)
	target.Forget(unix.Gettid())
	pageOf := fault(t, 500)
	target.Rings.Drain(sampleFunc(func(s *Sample) {
		if pageOf(s.Address) >= 0 || s.PID != os.Getpid() {
			t.Fatalf("a sample of %+v", s.Header)
		}
	}))
}

// Nobody reads the rings, so they fill, and ever fewer faults become samples.
func TestThinningKeepsTotalsAndShares(t *testing.T) {
	const pages = 40_000
	target, sampler := sampleFaults(t, kernelBTF, time.Millisecond)
	pageOf := fault(t, pages)
	var samples, weight, inFirstQuarter float64
	var last uint64
	target.Rings.Drain(sampleFunc(func(s *Sample) {
		if s.Time < last {
			t.Fatalf("a sample at %d came after one at %d", s.Time, last)
		}
		last = s.Time
		if page := pageOf(s.Address); page >= 0 {
			samples++
			weight += float64(s.Weight)
			if page < pages/4 {
				inFirstQuarter += float64(s.Weight)
			}
		}
	}))
	lost, err := sampler.Lost(0)
	must(t, err)
	if samples > pages/3 || math.Abs(weight/pages-1) > 0.02 || math.Abs(inFirstQuarter/pages-0.25) > 0.01 || lost != (Loss{}) {
		t.Errorf("%.0f samples of weight %.0f, of which %.0f in the first quarter; %+v", samples, weight, inFirstQuarter, lost)
	}
}

// withDeepStack calls f under 24 KiB of stack.
//
//go:noinline
func withDeepStack(f func()) byte {
	var frame [24 << 10]byte
	f()
	return frame[os.Getpid()%len(frame)]
}

// BenchmarkReaders gives the time to read a sample, and a byte from each cache line of its stack.
func BenchmarkReaders(b *testing.B) {
	var sum byte
	var samples int
	use := func(s *Sample) {
		samples++
		for i := 0; i < len(s.Stack); i += 64 {
			sum += s.Stack[i]
		}
	}
	measure := func(b *testing.B, drain func()) {
		var reading time.Duration
		for samples = 0; b.Loop(); {
			withDeepStack(func() { fault(b, 32) })
			start := time.Now()
			drain()
			reading += time.Since(start)
		}
		b.ReportMetric(float64(reading)/float64(samples), "ns/sample")
	}

	b.Run("in place", func(b *testing.B) {
		target, _ := sampleFaults(b, kernelBTF, 0)
		measure(b, func() { target.Rings.Drain(sampleFunc(use)) })
	})
	b.Run("cilium", func(b *testing.B) {
		target, _ := sampleFaults(b, kernelBTF, 0)
		var readers []*ringbuf.Reader
		for _, ring := range target.Rings.rings {
			reader, err := ringbuf.NewReader(ring.buffer)
			must(b, err)
			defer reader.Close()
			reader.SetDeadline(time.Now())
			readers = append(readers, reader)
		}
		var record ringbuf.Record
		measure(b, func() {
			for _, reader := range readers {
				for reader.ReadInto(&record) == nil {
					target.Rings.deliver(record.RawSample, sampleFunc(use))
				}
			}
		})
	})
}
