package engine

// #include "timed.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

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
		pcs[0]-- // It is a return address, and a leaf must lie inside its call instruction.
		stacks = append(stacks, workload.LoadStack{PCs: pcs, Timed: int64(stack.timed), Slow: int64(stack.slow)})
	}
	return int64(s.sampler.scheduled - s.sampler.countdown), stacks
}

// CacheLine is the size of this architecture's cache line, in bytes.
const CacheLine = C.CACHE_LINE

// Calibrate finds the number of timer ticks that separates a load served by
// any cache from one served by the table's memory. It only reads the table.
func Calibrate(t *Table) (threshold uint64, err error) {
	if t.Blocks() == 0 {
		return 0, errors.New("the table is empty")
	}
	// The slowest hits come from a region that overflows the inner caches but fits the last level.
	// If that is small or contended, only one of the smaller regions will fit.
	for _, bytes := range []int{4 << 20, 1 << 20, 256 << 10, 32 << 10} {
		bytes = min(bytes, len(t.buffers))
		// A thread that loses its CPU comes back to cold caches, and its hits then look like misses.
		// Nothing makes a load faster than it is, so the fastest of a few tries is the true one.
		hit, miss := uint64(math.MaxUint64), uint64(math.MaxUint64)
		for range 5 {
			region := t.buffers[rand.IntN(len(t.buffers)/bytes)*bytes:][:bytes]
			hit = min(hit, medianLoad(region, false))
			miss = min(miss, medianLoad(region, true))
		}
		if threshold, err = MissThreshold(hit, miss); err == nil {
			break
		}
	}
	return threshold, err
}

// medianLoad times some of memory's cache lines in random order, just after it has read them all or flushed them.
func medianLoad(memory []byte, flushed bool) uint64 {
	// They are far enough apart that a miss seldom brings in another of them as its neighbour.
	const apart = 32 * CacheLine
	var offsets []uint32
	for _, i := range rand.Perm(len(memory) / apart) {
		offsets = append(offsets, uint32(i*apart+rand.IntN(apart/2)))
	}
	ticks := make([]uint64, min(len(offsets), 256))
	C.time_loads((*C.uint8_t)(&memory[0]), C.size_t(len(memory)),
		(*C.uint32_t)(&offsets[0]), (*C.uint64_t)(&ticks[0]), C.int(len(ticks)), C.bool(flushed))
	slices.Sort(ticks)
	return ticks[len(ticks)/2]
}

// MissThreshold returns a threshold between the ticks of a hit and of a miss.
func MissThreshold(hit, miss uint64) (uint64, error) {
	// With fewer ticks than this in a miss, rounding alone would misplace many loads.
	const minTicks = 4
	if miss < minTicks {
		return 0, fmt.Errorf("the CPU's timer is too coarse: a load from memory takes only %d of its ticks", miss)
	}
	if miss < hit+hit/2 {
		return 0, fmt.Errorf("the CPU's timer doesn't tell a load from cache (%d ticks) from a load from memory (%d ticks)",
			hit, miss)
	}
	return (hit + miss) / 2, nil
}
