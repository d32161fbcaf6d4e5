// Package heap writes, reads and checks PostgreSQL heap pages: 8 KiB,
// little-endian, with 8-byte alignment. It also decides whether a table's files
// can be trusted to give the server's answer.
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

func alignUp(n, align int) int { return (n + align - 1) & -align }
