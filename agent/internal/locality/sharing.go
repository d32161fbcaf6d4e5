package locality

import (
	"cmp"
	"slices"
)

// Sharing says how the bytes of an access take part in contention for their line.
type Sharing uint8

// The kinds of sharing.
const (
	Uncontended  Sharing = iota
	FalseSharing         // no other thread conflicts over these bytes, only over others in the line
	TrueSharing          // another thread uses the same bytes, and one of the two writes
)

// minTransfers is how often a line must be seen to change hands. One write among reads makes two.
const minTransfers = 4

// findSharing marks the samples on contended lines, all of which wait.
func (b *batch) findSharing(set []int32) {
	slices.SortFunc(set, func(i, j int32) int {
		x, y := &b.samples[i], &b.samples[j]
		if x.Space != y.Space {
			return cmp.Compare(x.Space, y.Space)
		}
		return cmp.Or(cmp.Compare(b.lineOf(x), b.lineOf(y)), cmp.Compare(x.Time, y.Time))
	})
	for space := range b.groups(set, func(s *Sample) uint64 { return uint64(s.Space) }) {
		for line := range b.groups(space, b.lineOf) {
			if len(line) > minTransfers && b.contended(line) {
				b.markSharing(line)
			}
		}
	}
}

// contended reports whether the samples of a line, in order of time, show it going back and forth between CPUs.
// Threads that use it in long turns, or that only read it once it has been written, don't contend.
func (b *batch) contended(line []int32) bool {
	var transfers, writes, busiest int
	byThread := map[uint32]int{}
	var previous *Sample
	for _, i := range line {
		s := &b.samples[i]
		if previous != nil && previous.Thread != s.Thread && previous.CPU != s.CPU && (previous.Write || s.Write) {
			transfers++
		}
		if s.Write {
			writes++
		}
		byThread[s.Thread]++
		busiest = max(busiest, byThread[s.Thread])
		previous = s
	}
	// If the threads ran at once, there is about a transfer for each write, or for each sample outside
	// the busiest thread if those are fewer. They may well have run at once for only part of the time.
	const leastOverlap = 8
	return transfers >= minTransfers && transfers*leastOverlap >= min(writes, len(line)-busiest)
}

// A span is the bytes that an access uses.
type span struct{ start, end uint64 }

func spanOf(s *Sample) span { return span{s.Address, s.Address + max(uint64(s.Size), 1)} }

// markSharing asks of each span of a contended line what was asked of the line: whether it changes hands.
// That several threads use it is not enough, since work moves between the threads of a pool.
func (b *batch) markSharing(line []int32) {
	const enough = 4 * minTransfers // samples, to show that a span does not change hands
	kinds, unproven := map[span]Sharing{}, map[span]bool{}
	anyTrue := false
	for _, i := range line {
		used := spanOf(&b.samples[i])
		if kinds[used] != Uncontended {
			continue
		}
		overlapping := slices.DeleteFunc(slices.Clone(line), func(j int32) bool {
			other := spanOf(&b.samples[j])
			return other.end <= used.start || used.end <= other.start
		})
		kinds[used], unproven[used] = FalseSharing, len(overlapping) < enough
		if b.contended(overlapping) || unproven[used] && b.conflict(overlapping) {
			kinds[used], anyTrue = TrueSharing, true
		}
	}
	for _, i := range line {
		used := spanOf(&b.samples[i])
		b.verdicts[i] = Verdict{Wait: 1, Sharing: kinds[used]}
		if anyTrue && unproven[used] {
			b.verdicts[i].Sharing = TrueSharing
		}
	}
}

// conflict reports whether some samples have a write, and more than one thread.
func (b *batch) conflict(set []int32) bool {
	written := slices.ContainsFunc(set, func(i int32) bool { return b.samples[i].Write })
	first := b.samples[set[0]].Thread
	return written && slices.ContainsFunc(set, func(i int32) bool { return b.samples[i].Thread != first })
}
