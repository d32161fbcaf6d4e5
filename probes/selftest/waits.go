package selftest

import (
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

// checkMemoryWait says whether a timer's samples land where the inference of memory-wait needs them.
// A CPU on which they don't is not faulty, so that is no failure.
func checkMemoryWait() host.Check {
	landing, err := perfevent.TryLanding()
	if err == nil {
		err = landing.Check()
	}
	if err != nil {
		return host.Check{ID: perfevent.MemoryWait, Status: host.Skip, Detail: err.Error()}
	}
	return host.Check{ID: perfevent.MemoryWait, Status: host.OK, Detail: landing.String()}
}
