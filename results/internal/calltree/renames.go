package calltree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// minRenamed is the share of its side that a function needs to be taken as renamed.
// Rarer ones can be on one side only by chance.
const minRenamed = 0.01

// rename gives a function of the base the name of the arm's function that stands in its place, and
// reports whether there was any. Such a pair is skipped to reach the same callees from the same caller,
// and each name is on one side only.
func (p *Pair) rename(sides [2]*side, gapped []group) bool {
	shared := map[[2]int32][2]float64{} // by the frame of each side, the weight of the callees that they share
	for _, g := range gapped {
		ours, theirs := skipped(g[armSide], sides[baseSide]), skipped(g[baseSide], sides[armSide])
		for i := range min(len(ours), len(theirs)) {
			frames := [2]int32{ours[i].frame, theirs[i].frame}
			sums := shared[frames]
			shared[frames] = [2]float64{sums[armSide] + ours[i].weight, sums[baseSide] + theirs[i].weight}
		}
	}
	if len(shared) == 0 {
		return false
	}

	arm, base := sides[armSide].costs(), sides[baseSide].costs()
	renamed := map[int32]int32{}
	var names []string
	for frames, weights := range shared {
		to, from := frames[armSide], frames[baseSide]
		if !arm.mostlyCalls(to, weights[armSide]) || !base.mostlyCalls(from, weights[baseSide]) {
			continue
		}
		renamed[from] = to
		sides[baseSide].has[from], sides[baseSide].has[to] = false, true
		if before, after := p.Table.Frames[from], &p.Table.Frames[to]; !before.Unnamed() && !after.Unnamed() {
			after.Was = before.Name
			names = append(names, before.Name+" to "+after.Name)
		}
	}
	for _, stack := range sides[baseSide].stacks {
		for i, frame := range stack {
			if to, ok := renamed[frame]; ok {
				stack[i] = to
			}
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		p.notef("Taken as renamed, for having the same caller and callees: %s.", Some(names))
	}
	return len(renamed) > 0
}

// markFrames marks the functions that only one side has.
func (p *Pair) markFrames(arm, base *side) {
	for i := range p.Table.Frames {
		frame, inArm, inBase := &p.Table.Frames[i], arm.has[int32(i)], base.has[int32(i)]
		if frame.Unnamed() {
			sameBuild := arm.builds[frame.buildID] && base.builds[frame.buildID]
			frame.Unmatched = !sameBuild || frame.buildID == "" && inArm != inBase
		}
		if inArm != inBase && !frame.Unmatched && frame.Name != Lost {
			frame.New, frame.Gone = inArm, inBase
		}
	}
}

// Some lists the first few names, and says how many more there are.
func Some(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

type weightedFrame struct {
	frame  int32
	weight float64
}

// skipped returns the heaviest first frame of the cursors' gaps, the heaviest second, and so on.
// Frames that the other side has don't count.
func skipped(cursors []cursor, other *side) (heaviest []weightedFrame) {
	var tallies []map[int32]float64
	for _, c := range cursors {
		place := 0
		for _, frame := range c.frames[c.at : c.at+c.gap] {
			if other.has[frame] {
				continue
			}
			if place == len(tallies) {
				tallies = append(tallies, map[int32]float64{})
			}
			tallies[place][frame] += c.weight
			place++
		}
	}
	for _, tally := range tallies {
		lighter := func(a, b int32) int { return cmp.Compare(tally[a], tally[b]) }
		frame := slices.MaxFunc(slices.Sorted(maps.Keys(tally)), lighter)
		heaviest = append(heaviest, weightedFrame{frame, tally[frame]})
	}
	return heaviest
}

// costs is the weight of a side: in all, and by frame with its callees.
type costs struct {
	total     float64
	inclusive map[int32]float64
}

func (s *side) costs() costs {
	c := costs{inclusive: map[int32]float64{}}
	lastSeen := map[int32]int{} // so that a recursive stack counts once
	for i, stack := range s.stacks {
		c.total += s.weights[i]
		for _, frame := range stack {
			if lastSeen[frame] != i+1 {
				lastSeen[frame] = i + 1
				c.inclusive[frame] += s.weights[i]
			}
		}
	}
	return c
}

// mostlyCalls reports whether callees of that weight are enough to identify a function.
// They must be most of its cost, so that it has only one counterpart.
func (c costs) mostlyCalls(frame int32, weight float64) bool {
	return c.inclusive[frame] >= minRenamed*c.total && weight > c.inclusive[frame]/2
}
