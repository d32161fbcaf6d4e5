package agent

import (
	"testing"
	"time"
)

func TestGovernorFollowsTheLoad(t *testing.T) {
	g, now := governor{thinning: 1}, time.Hour
	// Five events at 1 kHz on each busy CPU.
	for _, cpus := range []int{1, 256, 16, 2} {
		offered, kept := 5000*cpus, 0
		for second := range 2 {
			kept = 0
			for end := now + time.Second; now < end; kept++ {
				now += time.Second * time.Duration(g.thinning) / time.Duration(offered)
				g.observe(uint64(now))
			}
			if second > 0 && (kept > totalRateCap || kept < min(offered, totalRateCap/2)) {
				t.Errorf("%d CPUs: kept %d of %d samples a second", cpus, kept, offered)
			}
		}
	}
}

// Samples from two CPUs can reach the ring out of order.
func TestGovernorIgnoresAStepBack(t *testing.T) {
	g := governor{thinning: 4, start: 1000}
	if g.observe(999) || g.thinning != 4 {
		t.Errorf("%+v", g)
	}
}
