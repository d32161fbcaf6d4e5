package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// A cpuWatch notices CPUs that come or go. The kernel switches off a CPU's events for good when it
// goes offline, and tells nobody. So each watched CPU has a clock, which then falls behind.
type cpuWatch struct {
	online []int
	clocks []cpuClock
	since  time.Time
}

type cpuClock struct {
	cpu int
	*counters.Set
}

func (w *cpuWatch) start(scopes []counters.Scope) error {
	w.online = topology.Read().CPUs()
	clock, err := events.Parse("cpu-clock")
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		if scope.CPU < 0 {
			continue // a thread's events move with it
		}
		set, err := counters.Open(clock, counters.Scope{PID: -1, CPU: scope.CPU})
		if err != nil {
			return err
		}
		w.clocks = append(w.clocks, cpuClock{scope.CPU, set})
		if err := set.Enable(); err != nil {
			return err
		}
	}
	w.since = time.Now()
	return nil
}

func (w *cpuWatch) stop() (warnings []string) {
	const slack = 20 * time.Millisecond // the two clocks differ a little in rate and in step
	elapsed := time.Since(w.since)
	for _, clock := range w.clocks {
		if reading, err := clock.Read(); err == nil {
			if ran := time.Duration(reading.Counts()[0].Value); ran < elapsed-elapsed/1000-slack {
				warnings = append(warnings, fmt.Sprintf("CPU %d went offline after %v, and was not measured from then on", clock.cpu, ran.Round(time.Millisecond)))
			}
		}
		clock.Close()
	}
	for _, cpu := range topology.Read().CPUs() {
		if !slices.Contains(w.online, cpu) {
			warnings = append(warnings, fmt.Sprintf("CPU %d was offline at the start, so what ran on it may be missing or misnamed", cpu))
		}
	}
	return warnings
}
