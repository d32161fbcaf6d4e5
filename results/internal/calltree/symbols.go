package calltree

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// minUnnamed is the share of a profile that code without symbols needs to get a note.
const minUnnamed = 0.05

// symbols says how well one side names the functions of a binary.
type symbols struct {
	functions, unnamed int
	sameBuild          bool // as on the other side
	hasLines           bool
}

func (s symbols) unnamedShare() float64 { return float64(s.unnamed) / float64(max(s.functions, 1)) }

// strippedBeside reports whether s lacks a symbol table that other has. Even that leaves a few stubs unnamed.
func (s symbols) strippedBeside(other symbols) bool {
	return s.unnamedShare() >= 0.2 && other.functions > 0 && other.unnamedShare() <= 0.05
}

// levelSymbols removes the frames that only one side can name, because the other is stripped or has no
// debug information. Their cost goes to their callers on both sides. Otherwise they would pass for new code,
// and an exported function whose work has moved to a static one would pass for a gain.
func (p *Pair) levelSymbols(sides [2]*side) {
	binaryOf := commonBinaries(sides)
	found := [2]map[string]symbols{}
	for i, s := range sides {
		found[i] = s.symbols(sides[1-i], binaryOf)
	}
	stripped, flat := map[string]bool{}, map[string]bool{}
	for i, s := range sides {
		hidden := map[int32]bool{}
		for own, frame := range s.Table.Frames {
			ours, theirs := found[i][binaryOf(frame)], found[1-i][binaryOf(frame)]
			switch index := s.frames[own]; {
			case frame.Binary == "" || ours.sameBuild || sides[1-i].has[index]:
			case theirs.strippedBeside(ours), ours.strippedBeside(theirs):
				hidden[index], stripped[frame.Binary] = true, true
			case !frame.standalone && ours.hasLines && theirs.functions > 0 && !theirs.hasLines:
				hidden[index], flat[frame.Binary] = true, true
			}
		}
		s.hide(hidden)
	}
	if len(stripped) > 0 {
		p.notef("Only one side has the symbols of %s, so a function that they do not both name counts as its caller.",
			Some(slices.Sorted(maps.Keys(stripped))))
	}
	if len(flat) > 0 {
		p.notef("Only one side has debug information for %s, so an inlined function counts as its caller.",
			Some(slices.Sorted(maps.Keys(flat))))
	}
}

// commonBinaries returns a function that names a frame's binary. Of those that only one side has,
// the heaviest of each side get the same name, so that ./old is held against ./new.
func commonBinaries(sides [2]*side) func(Frame) string {
	weights := [2]map[string]float64{{}, {}}
	for i, s := range sides {
		for index, stack := range s.Table.Stacks {
			for _, frame := range stack {
				weights[i][s.Table.Frames[frame].Binary] += s.weights[index]
			}
		}
	}
	programs := map[string]bool{}
	for i, ours := range weights {
		own := slices.DeleteFunc(slices.Sorted(maps.Keys(ours)), func(name string) bool { return weights[1-i][name] > 0 })
		if len(own) > 0 {
			programs[slices.MaxFunc(own, func(a, b string) int { return cmp.Compare(ours[a], ours[b]) })] = true
		}
	}
	return func(frame Frame) string {
		if programs[frame.Binary] {
			return "/" // No file has that name.
		}
		return frame.Binary
	}
}

func (s *side) symbols(other *side, binaryOf func(Frame) string) map[string]symbols {
	found := map[string]symbols{}
	for _, frame := range s.Table.Frames {
		if frame.Binary == "" {
			continue
		}
		sum := found[binaryOf(frame)]
		sum.functions++
		sum.sameBuild = frame.buildID != "" && other.builds[frame.buildID]
		sum.hasLines = sum.hasLines || frame.hasLines
		if frame.Unnamed() {
			sum.unnamed++
		}
		found[binaryOf(frame)] = sum
	}
	return found
}

// hide removes frames from the stacks, except that a stack keeps its outermost frame if it has no other.
func (s *side) hide(frames map[int32]bool) {
	if len(frames) == 0 {
		return
	}
	for i, stack := range s.stacks {
		outermost := stack[0]
		s.stacks[i] = slices.DeleteFunc(stack, func(frame int32) bool { return frames[frame] })
		if len(s.stacks[i]) == 0 {
			s.stacks[i] = []int32{outermost}
		}
	}
}

// noteUnnamed says so if much of the arm is in functions without symbols.
func (p *Pair) noteUnnamed(arm *side) {
	total, byBinary := 0.0, map[string]float64{}
	unnamed := make([]bool, len(p.Table.Frames))
	for i, frame := range p.Table.Frames {
		unnamed[i] = frame.Unnamed() && frame.Binary != ""
	}
	for i, stack := range arm.stacks {
		total += arm.weights[i]
		if leaf := stack[len(stack)-1]; unnamed[leaf] {
			byBinary[p.Table.Frames[leaf].Binary] += arm.weights[i]
		}
	}
	for _, binary := range slices.Sorted(maps.Keys(byBinary)) {
		if share := byBinary[binary] / total; share >= minUnnamed {
			p.notef("About %s of the profile is in functions of %s that have no symbol, and so cannot be compared "+
				"by name. Install its debug symbols, or build it without stripping.", figure.Percent(share), binary)
		}
	}
}
