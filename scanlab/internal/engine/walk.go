package engine

// #include "walk.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

const (
	// WalkBytes is the size of the region of memory that a walk covers in one slice.
	WalkBytes = workload.SlicePages * heap.PageSize

	wordBytes = 8
)

// Walks is the recipe for reading memory in the patterns that a scan of heap pages makes,
// to find which of them the CPU's own prefetcher follows.
type Walks struct {
	Bytes int64
	Arms  []Walk
}

// A Walk says where the tuples are and how they are read.
type Walk struct {
	Order Order
	// Stride is the mean distance between tuples, in bytes.
	Stride int
	// Spread is how far each distance may be from Stride, as a share of it below 1.
	Spread float64
	// Lines is how many cache lines of each tuple are read, always forward.
	Lines int
	// Distance is how many tuples ahead to prefetch those lines, or 0 for no prefetching.
	Distance int
}

// An Order is a walk's way through the tuples.
type Order string

const (
	// Forward visits each page's tuples by rising address.
	Forward Order = "forward"
	// Backward visits them by falling address, as the server does. Pages still rise.
	Backward Order = "backward"
	// Shuffled visits the tuples of many pages at random, which no prefetcher can follow.
	Shuffled Order = "shuffled"
)

// Plan shares the memory between the arms. There are too many for each to cover
// all of it, so every slice takes the least recently used region.
func (recipe Walks) Plan() (workload.Plan, error) {
	return workload.Plan{
		Note: fmt.Sprintf("Walks through %s of 8 KiB pages, each load waiting for the one before. "+
			"Strides are in bytes, and spreads in percent of the stride.", humanize.IBytes(uint64(recipe.Bytes))),
		Bytes: max(recipe.Bytes, WalkBytes),
		Build: recipe.build,
	}, nil
}

func (recipe Walks) build(memory []byte) (workload.Workload, error) {
	// Each word holds its offset in its region, so that a walk can check what it read.
	for offset := 0; offset+wordBytes <= len(memory); offset += wordBytes {
		binary.NativeEndian.PutUint64(memory[offset:], uint64(offset%WalkBytes))
	}
	region := 0
	nextRegion := func() []byte {
		region = (region + 1) % (len(memory) / WalkBytes)
		return memory[region*WalkBytes:][:WalkBytes]
	}
	return workload.Workload{
		Slices: 8,
		Start:  func(arm int) (workload.Job, error) { return recipe.Arms[arm].start(nextRegion) },
	}, nil
}

func (w Walk) start(nextRegion func() []byte) (workload.Job, error) {
	offsets, err := w.Offsets()
	if err != nil {
		return workload.Job{}, err
	}
	var want uint64
	for _, offset := range offsets {
		for line := range w.Lines {
			want += uint64(offset) + uint64(line*CacheLine)
		}
	}
	// The C code reads Distance offsets past the last tuple, to prefetch them.
	count := len(offsets)
	offsets = append(offsets, slices.Repeat(offsets[count-1:], w.Distance)...)

	var tuples int64
	return workload.Job{
		Run: func(int) error {
			tuples += int64(count)
			region := (*C.uint8_t)(&nextRegion()[0])
			sum := C.walk_tuples(region, (*C.uint32_t)(&offsets[0]), C.int(count), C.int(w.Lines), C.int(w.Distance))
			if uint64(sum) != want {
				return errors.New("a walk read other words than those of its pattern")
			}
			return nil
		},
		Finish: func() (workload.Outcome, error) { return workload.Outcome{Tuples: tuples}, nil },
	}, nil
}

// Offsets returns where the tuples are in a region, in the order of the visits.
// Walks that differ only in their Order have the same tuples.
func (w Walk) Offsets() ([]uint32, error) {
	spreadInRange := w.Spread >= 0 && w.Spread < 1
	if w.Stride < wordBytes || w.Lines < 1 || w.Lines > heap.PageSize/CacheLine || w.Distance < 0 || !spreadInRange {
		return nil, fmt.Errorf("no page holds the pattern %+v", w)
	}
	var offsets []uint32
	random := rand.New(rand.NewPCG(1, 1))
	for page := 0; page < WalkBytes; page += heap.PageSize {
		first := len(offsets)
		for at := 0; at+(w.Lines-1)*CacheLine+wordBytes <= heap.PageSize; {
			offsets = append(offsets, uint32(page+at))
			stride := float64(w.Stride) * (1 + w.Spread*(2*random.Float64()-1))
			at += max(int(stride/wordBytes+0.5), 1) * wordBytes
		}
		if w.Order == Backward {
			slices.Reverse(offsets[first:])
		}
	}
	if w.Order == Shuffled {
		random.Shuffle(len(offsets), func(i, j int) { offsets[i], offsets[j] = offsets[j], offsets[i] })
	}
	return offsets, nil
}
