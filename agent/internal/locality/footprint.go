package locality

import (
	"cmp"
	"math"
	"slices"
)

// A cache keeps the lines that are used most often. So a line is resident if its footprint, which is all
// the data that is used about as often or more, fits. Few lines are ever sampled, and there are two ways
// to learn about the rest: from how closely the sampled lines lie, and from how often they repeat.

const (
	// The density around a line is taken from this many neighbours, or as few as minNeighbours.
	neighbours    = 8
	minNeighbours = 3
	// Densities within this factor count as alike. It is about the range that chance gives to
	// estimates from eight neighbours.
	alike = 4
	// chance is the probability below which repeats are not put down to it.
	chance = 0.01
)

// A line is a cache line that has been sampled.
type line struct {
	samples []int32
	uses    int // the samples that were of distinct accesses
	address uint64
	object  uint32
	// pitch is the mean distance between the sampled lines around it: the inverse of their density.
	pitch uint64
	// covers is the memory that it stands for, with the lines up to the next that were not sampled.
	covers   uint64
	resident bool
}

// clearAmong is clearResident for a set in any order, which it keeps.
func (b *batch) clearAmong(set []int32, whole bool) {
	if !slices.ContainsFunc(set, func(i int32) bool { return b.verdicts[i].Wait > 0 }) {
		return
	}
	b.sorted = append(b.sorted[:0], set...)
	b.sortByAddress(b.sorted)
	b.clearResident(b.sorted, whole)
}

// clearResident lowers the wait of the samples whose data fits the cache, going by a set in order of address.
//
// Whole says that the set is all that is known of its threads. Only then is a line that was sampled once
// cleared by the size of its object, or by the repeats of other lines: in a part, either happens by chance.
func (b *batch) clearResident(set []int32, whole bool) {
	lines := b.measureLines(set, whole)
	b.markDense(lines)
	singles := b.markRepeated(lines)
	for _, l := range lines {
		wait := float32(1)
		if l.resident {
			wait = 0
		} else if whole && l.uses == 1 {
			wait = float32(1 - singles[l.object])
		}
		for _, i := range l.samples {
			b.verdicts[i].Wait = min(b.verdicts[i].Wait, wait)
		}
	}
}

// measureLines returns the lines of a set that is in order of address.
func (b *batch) measureLines(set []int32, whole bool) []line {
	const unbounded = 1 << 48
	lines := b.lines[:0]
	for samples := range b.groups(set, b.lineOf) {
		first := &b.samples[samples[0]]
		l := line{samples: samples, address: b.lineOf(first), object: first.Object, pitch: unbounded}
		if whole {
			l.pitch = min(max(first.Extent, b.LineSize), unbounded)
		}
		l.covers = l.pitch
		for _, i := range samples {
			if !b.samples[i].Again {
				l.uses++
			}
		}
		l.uses = max(l.uses, 1)
		lines = append(lines, l)
	}
	b.lines = lines

	// A line takes the densest stretch that it is in, so that the ends of an object don't look sparse.
	k := min(neighbours, len(lines)-1)
	for first := 0; k >= minNeighbours && first+k < len(lines); first++ {
		pitch := (lines[first+k].address - lines[first].address) / uint64(k)
		for i := first; i <= first+k; i++ {
			lines[i].pitch = min(lines[i].pitch, pitch)
		}
	}
	for i := range lines {
		l := &lines[i]
		gap := l.pitch
		if k >= minNeighbours && i+1 < len(lines) {
			gap = min(lines[i+1].address-l.address, alike*l.pitch)
		} else if k < minNeighbours && l.uses > 1 {
			l.pitch, gap = b.LineSize, b.LineSize
		}
		l.covers = min(l.covers, gap)
	}
	return lines
}

// markDense marks the lines that lie so closely that their footprint fits.
func (b *batch) markDense(lines []line) {
	order := b.byPitch[:0]
	for i, l := range lines {
		if l.pitch <= alike*b.Size { // no other can fit, or count against one that does
			order = append(order, int32(i))
		}
	}
	b.byPitch = order
	slices.SortFunc(order, func(i, j int32) int { return cmp.Compare(lines[i].pitch, lines[j].pitch) })

	var footprint uint64
	counted := 0
	for _, i := range order {
		for ; counted < len(order) && lines[order[counted]].pitch <= alike*lines[i].pitch; counted++ {
			footprint += lines[order[counted]].covers
		}
		if max(footprint, lines[i].pitch) > b.Size {
			return
		}
		lines[i].resident = true
	}
}

// markRepeated marks, among the other lines, those that repeat so often that their footprint fits, however
// far apart they lie. It returns, by Object, the share of the lines sampled once that belong with them.
func (b *batch) markRepeated(lines []line) (singles map[uint32]float64) {
	var all repeats
	byObject := map[uint32]repeats{}
	for _, l := range lines {
		if !l.resident {
			own := byObject[l.object]
			own.add(l)
			byObject[l.object] = own
			all.add(l)
		}
	}

	singles = map[uint32]float64{}
	var busyLines float64
	for object, own := range byObject {
		if once, total := own.busyLines(); total > 0 {
			singles[object] = once / max(own.once, 1)
			busyLines += total
		}
	}
	if busyLines*float64(b.LineSize) > float64(b.Size) {
		clear(singles)
	}
	byChance := poissonLimit(all.rate()) + 1 // the most samples that it gives to a line that has one
	for i := range lines {
		l := &lines[i]
		_, fits := singles[l.object]
		l.resident = l.resident || l.uses > byChance || fits && l.uses > 1
	}
	return singles
}

// repeats counts lines by how often they were sampled.
//
// If equally busy lines are each sampled r times on average, the number sampled c+1 times is
// r/(c+1) of the number sampled c times. This gives r, and the number never sampled (Good and Turing).
type repeats struct{ once, twice, thrice, more float64 }

func (r *repeats) add(l line) {
	counts := [...]*float64{&r.once, &r.twice, &r.thrice, &r.more}
	*counts[min(l.uses, len(counts))-1]++
}

// rate returns the mean samples of a line, if all are equally busy.
func (r repeats) rate() float64 { return 2 * r.twice / max(r.once, 1) }

// equallyBusy reports whether there are enough pairs to tell, and no more longer repeats than they imply.
func (r repeats) equallyBusy() bool {
	const enough, margin = 20, 2
	thrice := r.twice * r.rate() / 3
	more := thrice * math.Expm1(r.rate()/4)
	return r.twice >= enough && r.thrice <= float64(poissonLimit(margin*thrice)) &&
		r.more <= float64(poissonLimit(margin*more))
}

// busyLines estimates how many lines are about as busy as those sampled twice, or busier, and how many
// of them were sampled once. Real data is seldom equally busy, so that is not assumed.
func (r repeats) busyLines() (once, total float64) {
	if r.twice < 2 {
		return 0, 0
	}
	rate := r.rate()
	if !r.equallyBusy() {
		rate = max(rate, 3*(r.thrice+1)/r.twice, 1)
	}
	once = min(r.once, 2*r.twice/rate)
	return once, once/rate + once + r.twice + r.thrice + r.more
}

// poissonLimit returns the count that is exceeded only with a probability below chance, at a given mean.
func poissonLimit(mean float64) (count int) {
	if mean > 100 { // where the sum would underflow, it is close to a normal distribution
		return int(mean + math.Sqrt(2*mean)*math.Erfinv(1-2*chance))
	}
	p := math.Exp(-mean)
	for below := p; below < 1-chance; below += p {
		count++
		p *= mean / float64(count)
	}
	return count
}
