package lab

import (
	"os"
	"runtime"
	"testing"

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
