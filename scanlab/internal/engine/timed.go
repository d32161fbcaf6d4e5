package engine

// #include "timed.h"
import "C"

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cacheprof/cacheprof/internal/workload"
)

const cacheLine = C.CACHE_LINE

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

// Calibrate finds the number of timer ticks that separates a load served by
// any cache from one served by the table's memory. It only reads the table.
func Calibrate(t *Table) (threshold uint64, err error) {
	if t.Blocks() == 0 {
		return 0, errors.New("the table is empty")
	}
	// The slowest hits come from a stretch that overflows the inner caches but fits the last.
	// A small or contended last level can't hold the first of these. The small ones take so little
	// time that one burst of noise spoils them, so they get several tries, each in another place.
	const tries = 8
	sizes := slices.Concat([]int{4 << 20, 2 << 20, 1 << 20}, slices.Repeat([]int{256 << 10}, tries), slices.Repeat([]int{32 << 10}, tries))
	for _, bytes := range sizes {
		bytes = min(bytes, len(t.buffers))
		stretch := t.buffers[rand.IntN(len(t.buffers)/bytes)*bytes:][:bytes]
		misses := timeLoads(stretch, true)
		timeLoads(stretch, false)
		if threshold, err = separate(timeLoads(stretch, false), misses); err == nil {
			break
		}
	}
	return threshold, err
}

// timeLoads returns the sorted times of loading memory's cache lines in random order.
func timeLoads(memory []byte, flushed bool) []uint64 {
	offsets := make([]uint32, len(memory)/cacheLine)
	for i, line := range rand.Perm(len(offsets)) {
		offsets[i] = uint32(line * cacheLine)
	}
	if flushed {
		// Few enough that a miss seldom brings in another of them as its neighbour.
		offsets = offsets[:len(offsets)/32]
	}
	ticks := make([]uint64, len(offsets))
	C.time_loads((*C.uint8_t)(&memory[0]), (*C.uint32_t)(&offsets[0]), (*C.uint64_t)(&ticks[0]), C.int(len(ticks)), C.bool(flushed))
	slices.Sort(ticks)
	return ticks
}

// separate returns a threshold between the sorted times of hits and of misses.
func separate(hits, misses []uint64) (uint64, error) {
	hit, miss := hits[len(hits)/2], misses[len(misses)/2]
	// With fewer ticks than this in a miss, rounding alone would misplace many loads.
	const minTicks = 4
	if miss < minTicks {
		return 0, fmt.Errorf("the CPU's timer is too coarse: a load from memory takes only %d of its ticks", miss)
	}
	if miss < hit+hit/2 {
		return 0, fmt.Errorf("the CPU's timer doesn't tell a load from cache (%d ticks) from a load from memory (%d ticks)", hit, miss)
	}
	return (hit + miss) / 2, nil
}
