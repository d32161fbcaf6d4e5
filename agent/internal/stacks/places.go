package stacks

import (
	"github.com/cacheprof/cacheprof/agent/internal/recent"
	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

// A Frame stands for one place in the code, in whichever process.
type Frame uint32

// Frames that are not code.
const (
	Lost      Frame = iota // stands for events that no sample describes
	Truncated              // roots a stack that could not be followed to its start
	Unknown                // is an address that no known mapping holds
)

var markerNames = [...]string{Lost: "[lost]", Truncated: "[truncated]", Unknown: "[unknown]"}

// A place is an offset in an object, or without one an address in the kernel.
type place struct {
	object *spaces.Object
	offset uint64
}

// Places turns addresses into frames.
type Places struct {
	places numbering[place]
	recent *recent.Cache[spaces.Object, Frame]
	// An object's addresses in the profile are those that it had in the first process seen.
	firstMapping map[*spaces.Object]spaces.Mapping

	last struct { // the latest user stack
		space     spaces.Space
		addresses []uint64
		frames    []Frame
	}
}

func newPlaces() Places {
	return Places{
		places:       numbering[place]{values: make([]place, len(markerNames))},
		recent:       new(recent.Cache[spaces.Object, Frame]),
		firstMapping: map[*spaces.Object]spaces.Mapping{},
	}
}

// AppendKernel appends the frames of a kernel stack, which is leaf first.
func (p *Places) AppendKernel(frames []Frame, pcs []uint64) []Frame {
	for i, pc := range pcs {
		// Callers are named by their call instruction, which ends just before the return address.
		if pc != 0 { // ppc64le's word for a link register that is not in use
			frames = append(frames, Frame(p.places.number(place{offset: pc - uint64(min(i, 1))})))
		}
	}
	return frames
}

// AppendUser appends the frames of addresses in a process.
func (p *Places) AppendUser(frames []Frame, space spaces.Space, addresses []uint64) []Frame {
	// A stack mostly has the same outer frames as the one before it.
	last, fresh := &p.last, len(addresses)
	shared := len(last.addresses)
	if len(space) > 0 && len(space) == len(last.space) && &space[0] == &last.space[0] {
		for fresh > 0 && shared > 0 && addresses[fresh-1] == last.addresses[shared-1] {
			fresh, shared = fresh-1, shared-1
		}
	}
	start := len(frames)
	frames = append(p.lookUp(frames, space, addresses[:fresh]), last.frames[shared:]...)
	last.space, last.addresses, last.frames = space, append(last.addresses[:0], addresses...), append(last.frames[:0], frames[start:]...)
	return frames
}

func (p *Places) lookUp(frames []Frame, space spaces.Space, addresses []uint64) []Frame {
	var m *spaces.Mapping
	for _, address := range addresses {
		if m == nil || address < m.Start || address >= m.End {
			if m = space.Find(address); m == nil {
				frames = append(frames, Unknown)
				continue
			}
		}
		var offset uint64
		if m.Object.ELF != nil { // otherwise its functions cannot be told apart
			offset = address - m.Start + m.Offset
		}
		frame, known := p.recent.Claim(m.Object, offset)
		if !known {
			*frame = p.userFrame(m, offset)
		}
		frames = append(frames, *frame)
	}
	return frames
}

func (p *Places) userFrame(m *spaces.Mapping, offset uint64) Frame {
	if _, seen := p.firstMapping[m.Object]; !seen {
		p.firstMapping[m.Object] = *m
		if m.Object.ELF != nil {
			m.Object.ELF.Retain()
		}
	}
	return Frame(p.places.number(place{m.Object, offset}))
}
