// Package walk reads memory in the patterns that a scan of heap pages makes, to
// find which of them the CPU's own prefetcher follows.
package walk

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../engine
#include "backend.h"
#include "walk.h"
*/
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/workload"
)

const (
	// StretchBytes is the memory that one run of a walk covers.
	StretchBytes = 128 * heap.PageSize

	cacheLine = C.CACHE_LINE
	wordBytes = 8
)

// A Walk follows a pattern through stretches of memory.
type Walk struct {
	pattern workload.Walk
	offsets []uint32 // of the tuples, and then Distance more to prefetch
	sum     uint64   // of the words that it reads
}

// Fill numbers the words of each stretch, so that a walk can check what it read.
func Fill(memory []byte) {
	for offset := 0; offset+wordBytes <= len(memory); offset += wordBytes {
		binary.NativeEndian.PutUint64(memory[offset:], uint64(offset%StretchBytes))
	}
}

// New lays the pattern out. The same pattern always has the same tuples, in whichever order.
func New(p workload.Walk) (*Walk, error) {
	spreadInRange := p.Spread >= 0 && p.Spread < 1
	if p.Stride < wordBytes || p.Lines < 1 || p.Lines > heap.PageSize/cacheLine || p.Distance < 0 || !spreadInRange {
		return nil, fmt.Errorf("no page holds the pattern %+v", p)
	}
	w := &Walk{pattern: p}
	random := rand.New(rand.NewPCG(1, 1))
	for page := 0; page < StretchBytes; page += heap.PageSize {
		first := len(w.offsets)
		for at := 0; at+(p.Lines-1)*cacheLine+wordBytes <= heap.PageSize; {
			w.offsets = append(w.offsets, uint32(page+at))
			for line := range p.Lines {
				w.sum += uint64(page + at + line*cacheLine)
			}
			stride := float64(p.Stride) * (1 + p.Spread*(2*random.Float64()-1))
			at += max(int(stride/wordBytes+0.5), 1) * wordBytes
		}
		if p.Order == workload.Backward {
			slices.Reverse(w.offsets[first:])
		}
	}
	if p.Order == workload.Shuffled {
		random.Shuffle(len(w.offsets), func(i, j int) { w.offsets[i], w.offsets[j] = w.offsets[j], w.offsets[i] })
	}
	w.offsets = append(w.offsets, slices.Repeat(w.offsets[len(w.offsets)-1:], p.Distance)...)
	return w, nil
}

// Tuples returns how many a run visits.
func (w *Walk) Tuples() int { return len(w.offsets) - w.pattern.Distance }

// Run walks a stretch of memory that Fill has numbered. It panics if that is shorter than StretchBytes.
func (w *Walk) Run(stretch []byte) error {
	_ = stretch[StretchBytes-1]
	sum := C.walk_tuples((*C.uint8_t)(&stretch[0]), (*C.uint32_t)(&w.offsets[0]),
		C.int(w.Tuples()), C.int(w.pattern.Lines), C.int(w.pattern.Distance))
	if uint64(sum) != w.sum {
		return errors.New("a walk read other words than those of its pattern")
	}
	return nil
}
