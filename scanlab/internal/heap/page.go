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

// Items returns the number of line pointers.
func (p Page) Items() int { return max(p.field(pageLower)-pageHeader, 0) / pointerSize }

// item decodes a line pointer. Items count from 1.
func (p Page) item(number int) (state ItemState, offset, length int) {
	pointer := int(le.Uint32(p[pageHeader+(number-1)*pointerSize:]))
	return ItemState(pointer >> 15 & 3), pointer & 0x7fff, pointer >> 17
}

// NewPage returns an empty page.
func NewPage(allVisible bool) Page {
	p := make(Page, PageSize)
	if allVisible {
		p.setField(pageFlags, flagAllVisible)
	}
	p.setField(pageLower, pageHeader)
	p.setField(pageUpper, PageSize)
	p.setField(pageSpecial, PageSize)
	p.setField(pageVersion, PageSize|layoutVersion)
	return p
}

// Add puts a tuple on the page, if that leaves the reserved bytes free.
func (p Page) Add(t Tuple, reserved int) bool {
	offset := p.field(pageUpper) - alignUp(len(t), maxAlign)
	if !p.addPointer(Normal, offset, len(t), offset-reserved) {
		return false
	}
	p.setField(pageUpper, offset)
	copy(p[offset:], t)
	return true
}

// AddStub adds an item that has no tuple, if there is room. A Redirect leads to the first item.
func (p Page) AddStub(state ItemState) bool {
	target := 0
	if state == Redirect {
		target = 1
	}
	return p.addPointer(state, target, 0, p.field(pageUpper))
}

func (p Page) addPointer(state ItemState, offset, length, limit int) bool {
	lower := p.field(pageLower)
	if lower+pointerSize > limit || p.Items() == maxItems {
		return false
	}
	le.PutUint32(p[lower:], uint32(offset|int(state)<<15|length<<17))
	p.setField(pageLower, lower+pointerSize)
	return true
}

// Truncate leaves a page that has only had tuples added with at most its first items, one or more.
func (p Page) Truncate(items int) {
	if items < p.Items() {
		_, upper, _ := p.item(items)
		lower := pageHeader + items*pointerSize
		clear(p[lower:upper])
		p.setField(pageLower, lower)
		p.setField(pageUpper, upper)
	}
}

// LayUpward moves the tuples of a page that has only had tuples added, so that
// their addresses rise with their item numbers.
func (p Page) LayUpward() {
	before, to := [PageSize]byte(p), p.field(pageUpper)
	for number := 1; number <= p.Items(); number++ {
		_, from, length := p.item(number)
		pointer := p[pageHeader+(number-1)*pointerSize:]
		le.PutUint32(pointer, le.Uint32(pointer)-uint32(from)+uint32(to))
		to += copy(p[to:], before[from:from+alignUp(length, maxAlign)])
	}
}

// Renumber gives an item's tuple its own address, and new values for its
// leading columns, which are integers of 4 or 8 bytes.
func (p Page) Renumber(block, item int, numbers []int64, length int) {
	_, offset, _ := p.item(item)
	t := p[offset:]
	t.setField(tupleCtid, block>>16)
	t.setField(tupleCtid+2, block)
	t.setField(tupleCtid+4, item)
	data := t[t[tupleHoff]:]
	for i, number := range numbers {
		if length == 4 {
			le.PutUint32(data[4*i:], uint32(number))
		} else {
			le.PutUint64(data[8*i:], uint64(number))
		}
	}
}

func alignUp(n, align int) int { return (n + align - 1) & -align }
