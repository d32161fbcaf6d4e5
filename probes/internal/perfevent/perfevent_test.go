package perfevent

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// The kernel's own events stand in for a PMU's: trials do not tell them apart.
var (
	faults = Code{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS}
	dummy  = Code{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY}
)

func TestTrials(t *testing.T) {
	if n, err := TryCounting(faults, dummy); n == 0 || err != nil {
		t.Errorf("a live event counts %d, %v", n, err)
	}
	if n, err := TryCounting(dummy); n != 0 || err != nil {
		t.Errorf("a dead event counts %d, %v", n, err)
	}
	if err := TrySampling(faults); err != nil {
		t.Errorf("a live event is not sampled: %v", err)
	}
	if err := onPMU(dummy, func() error { return awaitSample(dummy, 2) }); !errors.Is(err, errNeverFires) {
		t.Errorf("a silent event gives %v", err)
	}
	elsewhere := faults
	elsewhere.CPUs = "9000"
	if _, err := TryCounting(elsewhere); !errors.Is(err, ErrOutOfReach) {
		t.Errorf("an event of other CPUs gives %v", err)
	}
}

func TestPreciseSamplesCarryAnAddressAndRegistersAndSuitBPF(t *testing.T) {
	const want = unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_REGS_INTR | unix.PERF_SAMPLE_CALLCHAIN
	attr := precise(unix.PerfEventAttr{Bits: unix.PerfBitFreq}, 2)
	if attr.Bits != unix.PerfBitFreq|unix.PerfBitPreciseIPBit2 || attr.Sample_type != want || attr.Sample_regs_intr == 0 {
		t.Errorf("got %+v", attr)
	}
}
