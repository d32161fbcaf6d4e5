// Package locality infers, from the addresses of timer samples, which of them waited for memory.
//
// An access that hits draws samples too, so being at one is not yet waiting. A sample waited if its
// line can't have been in the core's own caches: because the data that is used as densely as that line
// is more than they hold (footprint.go), or because another CPU keeps writing it (sharing.go).
// A loop that walks through memory waits only for the first use of each line (stream.go).
//
// It works on one batch of samples at a time and keeps nothing, so the caller bounds its memory.
package locality

import (
	"cmp"
	"iter"
	"slices"
)

// Cache describes the caches that a core has to itself.
type Cache struct {
	Size     uint64 // of the largest, in bytes
	LineSize uint64 // a power of two
}

// A Sample is one access at which a timer found a thread.
type Sample struct {
	Time uint64
	// Address is the same for the same byte in all processes that share it. It is 0 if it is not known.
	Address uint64
	// Extent is the size of the object that holds the address.
	Extent uint64
	// Space tells private memory at one address apart: it is the process, or 0 for shared memory.
	Space  uint32
	Thread uint32
	CPU    uint32
	// Site identifies the instruction, and Object the data, by any numbers.
	Site, Object uint32

	Stride int16 // how far the address moves with each turn of the instruction's loop, or 0
	Size   uint8
	Write  bool
	// Again says that the thread has not moved since its last sample, so this is no further use of the line.
	Again bool
}

// A Verdict is what a batch says about one of its samples.
type Verdict struct {
	// Wait is the part of the sample's time that was waiting. It is between 0 and 1 where samples can be
	// told apart only in the mass.
	Wait    float32
	Sharing Sharing
}

// shortRuns are the numbers of a thread's consecutive samples that are also judged on their own.
// A program that works on one small piece of data after another has a small footprint only in these.
var shortRuns = [...]int{24, 192}

// Judge returns the verdict on each sample.
func (c Cache) Judge(samples []Sample) []Verdict {
	b := batch{Cache: c, samples: samples, verdicts: make([]Verdict, len(samples))}
	located := b.located()
	for _, i := range located {
		b.verdicts[i].Wait = 1
	}

	// Any set of samples overstates the footprint of a part of it, so data fits if it does in any set.
	b.sortByAddress(located)
	b.clearResident(located, true)
	b.sortByThread(located)
	for thread := range b.groups(located, func(s *Sample) uint64 { return uint64(s.Thread) }) {
		for _, length := range shortRuns {
			// The last run overlaps the one before it, so as not to be shorter.
			for start := 0; start < len(thread) && length < len(thread); start += length {
				b.clearAmong(thread[min(start, len(thread)-length):][:length], false)
			}
		}
		if len(thread) < len(located) {
			b.clearAmong(thread, true)
		}
	}
	b.discountStreams(located)
	b.findSharing(located)
	b.imputeUnlocated()
	return b.verdicts
}

// A batch is the state of one call of Judge. Its methods take sets of samples as their indexes.
type batch struct {
	Cache
	samples  []Sample
	verdicts []Verdict

	// Buffers.
	sorted  []int32
	lines   []line
	byPitch []int32
}

func (b *batch) located() []int32 {
	located := make([]int32, 0, len(b.samples))
	for i := range b.samples {
		if b.samples[i].Address != 0 {
			located = append(located, int32(i))
		}
	}
	return located
}

func (b *batch) lineOf(s *Sample) uint64 { return s.Address &^ (b.LineSize - 1) }

func (b *batch) sortByAddress(set []int32) {
	slices.SortFunc(set, func(i, j int32) int { return cmp.Compare(b.samples[i].Address, b.samples[j].Address) })
}

// sortByThread also puts each thread's samples in order of time.
func (b *batch) sortByThread(set []int32) {
	slices.SortFunc(set, func(i, j int32) int {
		x, y := &b.samples[i], &b.samples[j]
		if x.Thread != y.Thread {
			return cmp.Compare(x.Thread, y.Thread)
		}
		return cmp.Compare(x.Time, y.Time)
	})
}

// groups yields the runs of a set that have one key.
func (b *batch) groups(set []int32, key func(*Sample) uint64) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for len(set) > 0 {
			n, first := 1, key(&b.samples[set[0]])
			for n < len(set) && key(&b.samples[set[n]]) == first {
				n++
			}
			if !yield(set[:n]) {
				return
			}
			set = set[n:]
		}
	}
}

// imputeUnlocated gives each sample without an address the mean of its instruction's other samples.
func (b *batch) imputeUnlocated() {
	type mean struct{ sum, count float32 }
	means := map[uint32]mean{}
	for _, s := range b.samples {
		if s.Address == 0 {
			means[s.Site] = mean{}
		}
	}
	for i, s := range b.samples {
		if m, needed := means[s.Site]; needed && s.Address != 0 {
			means[s.Site] = mean{m.sum + b.verdicts[i].Wait, m.count + 1}
		}
	}
	for i, s := range b.samples {
		if m := means[s.Site]; s.Address == 0 && m.count > 0 {
			b.verdicts[i].Wait = m.sum / m.count
		}
	}
}

// Spreads returns, for each Object, the bytes over which its samples are spread.
// Gaps that are much wider than those around them are left out, and so is an object with too few samples.
func (c Cache) Spreads(samples []Sample) map[uint32]uint64 {
	b := batch{Cache: c, samples: samples}
	located := b.located()
	slices.SortFunc(located, func(i, j int32) int {
		return cmp.Or(cmp.Compare(samples[i].Object, samples[j].Object), cmp.Compare(samples[i].Address, samples[j].Address))
	})
	spreads := map[uint32]uint64{}
	for set := range b.groups(located, func(s *Sample) uint64 { return uint64(s.Object) }) {
		lines := b.measureLines(set, true)
		if len(lines) <= minNeighbours && len(set) == len(lines) {
			continue
		}
		for _, l := range lines {
			spreads[samples[set[0]].Object] += l.covers
		}
	}
	return spreads
}
