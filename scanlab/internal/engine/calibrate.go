package engine

// #include "timed.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// CacheLine is the backend's, in bytes.
const CacheLine = C.CACHE_LINE

// Calibrate finds the number of timer ticks that separates a load served by
// any cache from one served by the table's memory. It only reads the table.
func Calibrate(t *Table) (threshold uint64, err error) {
	if t.Blocks() == 0 {
		return 0, errors.New("the table is empty")
	}
	// The slowest hits come from a stretch that overflows the inner caches but fits the last.
	// A small or contended last level can't hold the first of these.
	for _, bytes := range []int{4 << 20, 1 << 20, 256 << 10, 32 << 10} {
		bytes = min(bytes, len(t.buffers))
		// A thread that loses its CPU comes back to cold caches, and its hits then look like misses.
		// Nothing makes a load faster than it is, so the fastest of a few tries is the true one.
		hit, miss := uint64(math.MaxUint64), uint64(math.MaxUint64)
		for range 5 {
			stretch := t.buffers[rand.IntN(len(t.buffers)/bytes)*bytes:][:bytes]
			hit, miss = min(hit, medianLoad(stretch, false)), min(miss, medianLoad(stretch, true))
		}
		if threshold, err = Separate(hit, miss); err == nil {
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
	C.time_loads((*C.uint8_t)(&memory[0]), C.size_t(len(memory)), (*C.uint32_t)(&offsets[0]), (*C.uint64_t)(&ticks[0]), C.int(len(ticks)), C.bool(flushed))
	slices.Sort(ticks)
	return ticks[len(ticks)/2]
}

// Separate returns a threshold between the ticks of a hit and of a miss.
func Separate(hit, miss uint64) (uint64, error) {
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
