package counters

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// open counts on the test's own thread.
func open(t *testing.T, names string) *Set {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	set := must(Open(must(events.Parse(names)), ThisThread()))
	t.Cleanup(set.Close)
	return set
}

func fault(pages int) {
	region := must(mem.Alloc(numa.Binding{}, int64(pages*os.Getpagesize())))
	check(region.SmallPages())
	for at := 0; at < len(region.Bytes); at += os.Getpagesize() {
		region.Bytes[at] = 1
	}
	check(region.Close())
}

func wantNear(t *testing.T, c events.Count, want, tolerance float64) {
	t.Helper()
	if c.Unavailable != "" || c.Value < want*(1-tolerance) || c.Value > want*(1+tolerance) {
		t.Errorf("got %+v, want %g within %g%%", c, want, 100*tolerance)
	}
}

func TestCountsOnlyWhileEnabled(t *testing.T) {
	set := open(t, "page-faults,task-clock")
	fault(1000)
	check(set.Enable())
	fault(2000)
	check(set.Disable())
	fault(1000)

	counts := must(set.Read()).Counts()
	wantNear(t, counts[0], 2000, 0.2)
	if clock := counts[1]; clock.Value <= 0 || clock.Running != 1 || clock.Hardware {
		t.Errorf("got %+v", clock)
	}
}

func TestSlicesAddUpByArm(t *testing.T) {
	set := open(t, "page-faults")
	check(set.Enable())
	var arms [2]Reading
	for slice := range 6 {
		before := must(set.Read())
		fault(1000 << (slice % 2))
		arms[slice%2] = arms[slice%2].Add(must(set.Read()).Sub(before))
	}
	wantNear(t, arms[0].Counts()[0], 3000, 0.2)
	wantNear(t, arms[1].Counts()[0], 6000, 0.2)
}

func TestTrueZeroIsAZero(t *testing.T) {
	set := open(t, "emulation-faults")
	check(set.Enable())
	wantNear(t, must(set.Read()).Counts()[0], 0, 0)
}

func TestUnavailableEventLeavesTheRestCounting(t *testing.T) {
	set := open(t, "nosuchpmu/event=1/,task-clock")
	check(set.Enable())
	counts := must(set.Read()).Counts()
	if set.Err() == nil || counts[0].Unavailable == "" || counts[1].Value == 0 {
		t.Errorf("got %+v and error %v", counts, set.Err())
	}
}

func TestThreadsThatHaveGone(t *testing.T) {
	cmd := exec.Command("true")
	check(cmd.Run())
	gone, clock := Scope{PID: cmd.Process.Pid, CPU: -1}, must(events.Parse("task-clock"))

	must(Open(clock, gone, ThisThread())).Close()
	if _, err := Open(clock, gone); !errors.Is(err, unix.ESRCH) {
		t.Errorf("with no thread left, got %v", err)
	}
}

func TestSamplingEventsCountToo(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ring []byte
	attach := func(fd int, _ Scope) (err error) {
		ring, err = unix.Mmap(fd, 0, 2*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		return err
	}
	set := NewSampling(must(events.Parse("page-faults"))[0], unix.PerfEventAttr{Sample: 1 << 40}, attach)
	check(set.Add(ThisThread()))
	check(set.SetPeriod(100))
	defer set.Close()
	check(set.Enable())
	fault(2000)

	wantNear(t, must(set.Read()).Counts()[0], 2000, 0.2)
	if (*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])).Data_head == 0 {
		t.Error("no sample was written")
	}
	check(unix.Munmap(ring))
}
