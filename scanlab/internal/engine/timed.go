package engine

import "github.com/cacheprof/cacheprof/scanlab/internal/workload"

// Loads returns how many loads the scan has made, and the stacks of those that it timed.
func (s *Scan) Loads() (made int64, stacks []workload.LoadStack) {
	if s.sampler == nil {
		return 0, nil
	}
	for _, stack := range &s.sampler.stacks {
		if stack.timed == 0 {
			continue
		}
		var pcs []uint64
		for _, pc := range stack.pcs {
			if pc != 0 {
				pcs = append(pcs, uint64(pc))
			}
		}
		pcs[0]-- // back into the call that took the sample
		stacks = append(stacks, workload.LoadStack{PCs: pcs, Timed: int64(stack.timed), Slow: int64(stack.slow)})
	}
	return int64(s.sampler.scheduled - s.sampler.countdown), stacks
}
