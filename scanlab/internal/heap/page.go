// Package heap writes, reads and checks PostgreSQL heap pages: 8 KiB,
// little-endian, with 8-byte alignment.
package heap

import "encoding/binary"

// PageSize is the size of a page in bytes.
const PageSize = 8192

// Offsets in a page's header.
const (
	pageChecksum = 8
	pageFlags    = 10
	pageLower    = 12
	pageUpper    = 14
	pageSpecial  = 16
	pageVersion  = 18
	pageHeader   = 24
)

const (
	layoutVersion  = 4
	flagAllVisible = 0x0004
	validPageFlags = 0x0007
	pointerSize    = 4
	maxAlign       = 8
	maxItems       = (PageSize - pageHeader) / (minTuple + pointerSize)
)

// ItemState is what a line pointer stands for.
type ItemState int

// Only a Normal item has a tuple.
const (
	Unused ItemState = iota
	Normal
	Redirect
	Dead
)

var le = binary.LittleEndian

// A Page is PageSize bytes.
type Page []byte

func (p Page) field(offset int) int { return int(le.Uint16(p[offset:])) }

func (p Page) setField(offset, value int) { le.PutUint16(p[offset:], uint16(value)) }

func (p Page) items() int { return max(p.field(pageLower)-pageHeader, 0) / pointerSize }

// item decodes a line pointer. Items count from 1.
func (p Page) item(number int) (state ItemState, offset, length int) {
	pointer := int(le.Uint32(p[pageHeader+(number-1)*pointerSize:]))
	return ItemState(pointer >> 15 & 3), pointer & 0x7fff, pointer >> 17
}

// Init makes p an empty page.
func (p Page) Init(allVisible bool) {
	clear(p)
	if allVisible {
		p.setField(pageFlags, flagAllVisible)
	}
	p.setField(pageLower, pageHeader)
	p.setField(pageUpper, PageSize)
	p.setField(pageSpecial, PageSize)
	p.setField(pageVersion, PageSize|layoutVersion)
}

// Room is the free space of an empty page.
const Room = PageSize - pageHeader

// Space returns the room that a tuple takes, with its line pointer.
func Space(t Tuple) int { return alignUp(len(t), maxAlign) + pointerSize }

// Free returns the room that is left.
func (p Page) Free() int {
	if p.items() == maxItems {
		return 0
	}
	return p.field(pageUpper) - p.field(pageLower)
}

// Add puts a tuple, for which there must be room, on the page with that block number.
func (p Page) Add(t Tuple, block int) {
	offset := p.field(pageUpper) - alignUp(len(t), maxAlign)
	p.setField(pageUpper, offset)
	p.addPointer(Normal, offset, len(t))
	copy(p[offset:], t)
	p.setField(offset+tupleCtid, block>>16)
	p.setField(offset+tupleCtid+2, block)
	p.setField(offset+tupleCtid+4, p.items())
}

// AddStub adds an item that has no tuple. A Redirect leads to the first item.
func (p Page) AddStub(state ItemState) {
	if state == Redirect {
		p.addPointer(state, 1, 0)
	} else {
		p.addPointer(state, 0, 0)
	}
}

func (p Page) addPointer(state ItemState, offset, length int) {
	lower := p.field(pageLower)
	le.PutUint32(p[lower:], uint32(offset|int(state)<<15|length<<17))
	p.setField(pageLower, lower+pointerSize)
}

func alignUp(n, align int) int { return (n + align - 1) & -align }
