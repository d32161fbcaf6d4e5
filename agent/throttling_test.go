package agent

import (
	"testing"
	"time"
)

func TestThrottlingIsEstimatedFromTheRateWhileCounting(t *testing.T) {
	var (
		counter throttling
		now     = uint64(time.Hour)
		since   = time.Millisecond // the last sample
	)
	// One event a microsecond. Each overflow stops the counter for the rest of a 4 ms tick.
	for range 20 {
		counter.stop(now)
		counter.observe(1000, since)
		if missed := counter.restart(now + 3e6); missed < 2999 || missed > 3000 {
			t.Fatalf("got %d events for a pause of 3 ms", missed)
		}
		now, since = now+4e6, 4*time.Millisecond
	}

	counter.stop(now)
	if missed := counter.restart(now + 3e6); missed != 0 {
		t.Errorf("another process's overflow cost the target %d events", missed)
	}
}
