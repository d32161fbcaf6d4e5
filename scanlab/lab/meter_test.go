package lab

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// Page faults stand in for the events that a read causes, because their number is known.
func TestAMeterLeavesOutItsOwnReads(t *testing.T) {
	testbed.NeedRoot(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	counted, err := events.Parse("page-faults")
	if err != nil {
		t.Fatal(err)
	}
	set, err := counters.Open(counted, counters.ThisThread())
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	if err := set.Enable(); err != nil {
		t.Fatal(err)
	}

	page := testbed.Memory(t, int64(os.Getpagesize()))
	fault := func(times int) {
		for range times {
			if err := unix.Madvise(page, unix.MADV_DONTNEED); err != nil {
				t.Fatal(err)
			}
			page[0] = 1
		}
	}
	m := meter{read: func() (counters.Reading, error) {
		fault(2)
		defer fault(3)
		return set.Read()
	}}
	for range 100 {
		if err := m.measure(func() error { fault(10); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	// The Go runtime adds a few faults of its own. With those of the reads there would be 1,500.
	if got := m.counts()[0]; got.Value < 950 || got.Value > 1050 {
		t.Errorf("got %+v, want 1,000 faults", got)
	}
}

func TestTimeThatAnotherProcessTookIsNotTheWorks(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test, and its affinity with it.
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		t.Fatal(err)
	}
	rival := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	if err := rival.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rival.Wait() })

	// Go's scheduler can park the thread, and work that waited is rightly charged its wall time.
	for {
		var charged time.Duration
		before := readThreadUsage()
		_ = addTime(&charged, func() error {
			for start := readThreadUsage(); readThreadUsage().preemptions == start.preemptions; {
				_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
			}
			return nil
		})
		if after := readThreadUsage(); after.waits == before.waits {
			if used := after.cpu - before.cpu; charged > used {
				t.Errorf("charged %v for %v on the CPU", charged, used)
			}
			break
		}
	}

	var slept time.Duration
	_ = addTime(&slept, func() error { time.Sleep(20 * time.Millisecond); return nil })
	if slept < 20*time.Millisecond {
		t.Errorf("work that slept for 20 ms was charged %v", slept)
	}
}
