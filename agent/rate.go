package agent

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/events"
)

// kernelRateLimit returns the rate above which the kernel throttles an event. The kernel lowers it
// by itself when interrupts take too long.
func kernelRateLimit() int {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if limit, err := fs.SysctlInts("kernel.perf_event_max_sample_rate"); err == nil && len(limit) == 1 {
			return limit[0]
		}
	}
	return math.MaxInt
}

func chooseFrequency(asked int) (frequency int, warning string) {
	frequency = cmp.Or(asked, DefaultFrequency)
	if limit := kernelRateLimit(); frequency > limit {
		return limit, fmt.Sprintf("the kernel throttles sampling above %d Hz, so that is the rate; "+
			"sysctl kernel.perf_event_max_sample_rate raises it", limit)
	}
	return frequency, ""
}

// pacing returns the attributes that make an event overflow and, if that is to be every time, the
// interval at which the BPF program should pick a sample. No period stays in step with a loop.
func pacing(event events.Event, frequency int) (attr unix.PerfEventAttr, interval time.Duration) {
	if event.HasAddress() {
		attr.Sample_type = unix.PERF_SAMPLE_ADDR
	}
	period := time.Second / time.Duration(frequency)
	switch {
	case event.Clock():
		// A timer's period is fixed, so it is made to drift past anything that runs at a round rate.
		attr.Sample = uint64(float64(period) * (1 + math.Sqrt2/100))
	case event.Hardware():
		// The kernel chooses the period anew at every tick.
		attr.Sample, attr.Bits = uint64(frequency), unix.PerfBitFreq
	default:
		attr.Sample, interval = 1, period
	}
	return attr, interval
}

const (
	// totalRateCap is in samples a second, of all events on all CPUs: a fraction of what one thread
	// can unwind.
	totalRateCap = 20_000
	rateWindow   = 250 * time.Millisecond
)

// A governor works out how much sampling must be thinned to stay under totalRateCap.
type governor struct {
	thinning int // one sample in so many is kept
	samples  int
	start    uint64
}

// observe takes the time of a sample, and reports whether the thinning has changed.
func (g *governor) observe(now uint64) bool {
	g.samples++
	elapsed := time.Duration(now - g.start)
	if elapsed < rateWindow {
		return false
	}
	unthinned := float64(g.samples*g.thinning) / elapsed.Seconds()
	before := g.thinning
	*g = governor{thinning: 1 + int(unthinned/totalRateCap), start: now}
	return g.thinning != before
}
