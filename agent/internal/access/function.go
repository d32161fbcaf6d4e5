package access

import (
	"cmp"
	"debug/elf"
	"slices"
)

// MaxFunctionSize is how much of a function is read.
const MaxFunctionSize = 1 << 20

// A Function is machine code, with where its instructions start and its branches lead.
type Function struct {
	machine
	start uint64
	code  []byte

	starts []uint32 // offsets, as far as the code could be decoded
	edges  []edge   // by target
}

// An edge is a branch or a jump within a function, as two offsets.
type edge struct{ from, to uint32 }

// NewFunction decodes code, which is linked at start, and keeps it.
// It begins at the first byte, since an amd64 instruction can't be told from its end.
func NewFunction(kind elf.Machine, start uint64, code []byte) *Function {
	f := &Function{machine: machines[kind], start: start, code: code[:min(len(code), MaxFunctionSize)]}
	f.starts = make([]uint32, 0, len(f.code)/4)
	for offset := 0; f.decode != nil && offset < len(f.code); {
		length, target := f.outline(f.code[offset:], start+uint64(offset))
		if length == 0 {
			break
		}
		f.starts = append(f.starts, uint32(offset))
		if target != 0 && target-start < uint64(len(f.code)) {
			f.edges = append(f.edges, edge{uint32(offset), uint32(target - start)})
		}
		offset += length
	}
	slices.SortStableFunc(f.edges, func(a, b edge) int { return cmp.Compare(a.to, b.to) })
	return f
}

// Size returns about how many bytes f holds.
func (f *Function) Size() int { return len(f.code) + 4*cap(f.starts) + 8*cap(f.edges) }

func (f *Function) index(pc uint64) (int, bool) {
	if pc-f.start >= uint64(len(f.code)) {
		return 0, false
	}
	return slices.BinarySearch(f.starts, uint32(pc-f.start))
}

func (f *Function) atOffset(offset uint32) *instruction {
	return new(f.decode(f.code[offset:], f.start+uint64(offset)))
}

// at returns the instruction that starts at pc, or nil.
func (f *Function) at(pc uint64) *instruction {
	if n, ok := f.index(pc); ok {
		return f.atOffset(f.starts[n])
	}
	return nil
}

// above returns the instruction that runs on into the one at pc, or nil.
func (f *Function) above(pc uint64) *instruction {
	if n, ok := f.index(pc); ok && n > 0 {
		if i := f.atOffset(f.starts[n-1]); i.flow != flowJump && i.flow != flowLeave {
			return i
		}
	}
	return nil
}

// maxPredecessors bounds the ways into one instruction that are looked at.
const maxPredecessors = 8

// predecessors returns the instructions that can run just before the one at pc, likeliest first:
// branches that close a loop, the instruction above, and then other branches and jumps.
func (f *Function) predecessors(pc uint64) []*instruction {
	offset := uint32(pc - f.start)
	first, _ := slices.BinarySearchFunc(f.edges, offset, func(e edge, to uint32) int { return cmp.Compare(e.to, to) })
	var loops, others []*instruction
	if i := f.above(pc); i != nil {
		others = append(others, i)
	}
	for _, e := range f.edges[first:min(first+maxPredecessors, len(f.edges))] {
		if e.to != offset {
			break
		}
		if i := f.atOffset(e.from); i.closesLoop(pc) {
			loops = append(loops, i)
		} else {
			others = append(others, i)
		}
	}
	return append(loops, others...)
}

func (i *instruction) closesLoop(head uint64) bool {
	return i.flow == flowBranch && i.target == head && head <= i.pc
}

func (f *Function) inSmallLoop(pc uint64) bool {
	const maxBytes = 256
	offset := uint32(pc - f.start)
	return slices.ContainsFunc(f.edges, func(e edge) bool {
		return e.to <= offset && offset <= e.from && e.from-e.to <= maxBytes
	})
}

// maxPath is how many instructions are followed, backwards or forwards, to find an address.
const maxPath = 32

// pathTo returns the instructions that ran before i, in order, for as long as there is one way back.
// It takes the head of a loop to have been reached from the loop's end, as it is on every turn but the first.
func (f *Function) pathTo(i *instruction) (path []*instruction) {
	for pc := i.pc; len(path) < maxPath; {
		before := f.predecessors(pc)
		sure := len(before) == 1 || len(before) > 1 && before[0].closesLoop(pc) && !before[1].closesLoop(pc)
		if !sure || before[0].flow == flowCall {
			break
		}
		path = append(path, before[0])
		pc = before[0].pc
	}
	slices.Reverse(path)
	return path
}

// pathFrom returns the shortest path from pc to an instruction that is wanted, with both ends, or nil.
func (f *Function) pathFrom(pc uint64, wanted func(*instruction) bool) []*instruction {
	type step struct {
		pc   uint64
		path []*instruction
	}
	seen := map[uint64]bool{}
	for queue := []step{{pc: pc}}; len(queue) > 0 && len(seen) < 4*maxPath; queue = queue[1:] {
		i := f.at(queue[0].pc)
		if i == nil || seen[i.pc] {
			continue
		}
		seen[i.pc] = true
		path := append(slices.Clip(queue[0].path), i)
		if wanted(i) {
			return path
		}
		if i.flow == flowNext || i.flow == flowBranch {
			queue = append(queue, step{i.end(), path})
		}
		if i.flow == flowJump || i.flow == flowBranch {
			queue = append(queue, step{i.target, path})
		}
	}
	return nil
}

func (f *Function) bytesOf(i *instruction) []byte { return f.code[i.pc-f.start:][:i.length] }
