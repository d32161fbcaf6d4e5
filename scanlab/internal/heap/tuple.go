package heap

import (
	"errors"
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// Offsets in a tuple's header.
const (
	tupleXmin      = 0
	tupleXmax      = 4
	tupleCtid      = 12
	tupleInfomask2 = 18
	tupleInfomask  = 20
	tupleHoff      = 22
	tupleBits      = 23
	minTuple       = 24
)

// Bits of a tuple's infomask.
const (
	hasNull       = 0x0001
	hasVarWidth   = 0x0002
	hasOldOID     = 0x0008
	XmaxKeyShare  = 0x0010
	XmaxExclusive = 0x0040
	XmaxLockOnly  = 0x0080
	XminCommitted = 0x0100
	XminInvalid   = 0x0200
	XmaxCommitted = 0x0400
	XmaxInvalid   = 0x0800
	XmaxIsMulti   = 0x1000
	XminFrozen    = XminCommitted | XminInvalid
)

const (
	columnCountMask = 0x07ff
	firstNormalXID  = 3

	maxShortVarlena = 127
	externalHeader  = 1
	externalOnDisk  = 18 // both the tag and the size of a TOAST pointer
)

// A Tuple is a header and data.
type Tuple []byte

func (t Tuple) infomask() uint16 { return le.Uint16(t[tupleInfomask:]) }

func (t Tuple) data() []byte { return t[t[tupleHoff]:] }

func (t Tuple) columnCount() int { return int(le.Uint16(t[tupleInfomask2:]) & columnCountMask) }

// Visibility is what a tuple's header says to a snapshot taken after it was written.
type Visibility int

// Undecided is where the server would consult pg_xact or pg_multixact.
const (
	Invisible Visibility = iota
	Visible
	Undecided
)

// visibility must agree with the engine's visibility_by_hints, because the
// engine reads the data of the tuples that it calls visible.
func (t Tuple) visibility() Visibility {
	infomask := t.infomask()
	xmin, xmax := le.Uint32(t[tupleXmin:]), le.Uint32(t[tupleXmax:])
	inserted := infomask&XminCommitted != 0
	locked := infomask&XmaxLockOnly != 0 || infomask&(XmaxIsMulti|XmaxExclusive|XmaxKeyShare) == XmaxExclusive
	switch {
	case !inserted && (infomask&XminInvalid != 0 || xmin == 0):
		return Invisible
	case !inserted && xmin >= firstNormalXID:
		return Undecided
	case infomask&XmaxInvalid != 0 || locked:
		return Visible
	case infomask&XmaxIsMulti != 0:
		return Undecided
	case infomask&XmaxCommitted != 0:
		return Invisible
	case xmax == 0:
		return Visible
	}
	return Undecided
}

func (t Tuple) checkHeader() error {
	want := tupleBits
	if t.infomask()&hasNull != 0 {
		want += (t.columnCount() + 7) / 8
	}
	if t.infomask()&hasOldOID != 0 {
		want += 4
	}
	switch hoff := int(t[tupleHoff]); {
	case t.columnCount() > sql.MaxColumns:
		return fmt.Errorf("the tuple claims %d columns", t.columnCount())
	case hoff != alignUp(want, maxAlign):
		return fmt.Errorf("the tuple's header claims %d bytes but should have %d", hoff, alignUp(want, maxAlign))
	case hoff > len(t):
		return fmt.Errorf("the tuple has %d bytes, fewer than its header's %d", len(t), hoff)
	}
	return nil
}

// split finds the stored form of each column that the tuple has, and checks
// that together they are exactly its data. A NULL is nil.
func (t Tuple) split(columns []sql.Column, stored [][]byte) ([][]byte, error) {
	count, hasNulls := t.columnCount(), t.infomask()&hasNull != 0
	if count > len(columns) {
		return nil, fmt.Errorf("the tuple has %d columns, not %d", count, len(columns))
	}
	stored = stored[:count]
	offset := int(t[tupleHoff])
	for i := range stored {
		column := &columns[i]
		if hasNulls && t[tupleBits+i/8]>>(i%8)&1 == 0 {
			stored[i] = nil
			continue
		}
		start, end, err := t.locate(&column.Type, offset)
		if err != nil {
			return nil, fmt.Errorf("%s %w", column.Label(i), err)
		}
		stored[i], offset = t[start:end], end
	}
	if offset != len(t) {
		return nil, fmt.Errorf("the tuple has %d bytes, but its columns end after %d", len(t), offset)
	}
	return stored, nil
}

var (
	errPastEnd = errors.New("runs past the end of the tuple")
	errPadding = errors.New("has data where its padding should be")
	errVarlena = errors.New("has no valid length header")
)

// locate finds the value that follows offset.
func (t Tuple) locate(column *sql.Type, offset int) (start, end int, err error) {
	start, length := alignUp(offset, column.Align), column.Length
	if length == sql.Varlena && offset < len(t) && t[offset]&1 == 1 {
		start = offset // A one-byte header has no padding.
	}
	if start >= len(t) {
		return 0, 0, errPastEnd
	}
	for _, b := range t[offset:start] {
		if b != 0 {
			return 0, 0, errPadding
		}
	}
	if length == sql.Varlena {
		if length = varlenaSize(t[start:]); length == 0 {
			return 0, 0, errVarlena
		}
	}
	if start+length > len(t) {
		return 0, 0, errPastEnd
	}
	return start, start + length, nil
}

// varlenaSize returns 0 if value doesn't start with a header.
func varlenaSize(value []byte) int {
	switch {
	case value[0] == externalHeader && len(value) > 1 && value[1] == externalOnDisk:
		return externalOnDisk
	case value[0]&1 == 1:
		return int(value[0] >> 1)
	case len(value) >= 4 && le.Uint32(value)>>2 >= 4:
		return int(le.Uint32(value) >> 2)
	}
	return 0
}
