package heap

import "github.com/cacheprof/cacheprof/scanlab/internal/sql"

// A Header is what a tuple says of the transactions that touched it.
type Header struct {
	Xmin, Xmax uint32
	Infomask   uint16
}

// Form builds a tuple of the first len(values) columns.
func Form(header Header, columns []sql.Column, values []sql.Value) Tuple {
	t := make(Tuple, minTuple, 256)
	infomask := header.Infomask
	for i := range values {
		if values[i].Null {
			infomask |= hasNull
			t = appendNullBits(t, values)
			break
		}
	}
	t[tupleHoff] = byte(len(t))

	for i := range values {
		column, value := &columns[i].Type, &values[i]
		switch {
		case value.Null:
		case column.Kind == sql.Integer:
			t = pad(t, column.Align)
			t = le.AppendUint64(t, uint64(value.Int))[:len(t)+column.Length]
		case column.Length != sql.Varlena:
			t = append(pad(t, column.Align), value.Text...)
		case len(value.Text) < maxShortVarlena:
			infomask |= hasVarWidth
			t = append(t, byte(1+len(value.Text))<<1|1)
			t = append(t, value.Text...)
		default:
			infomask |= hasVarWidth
			t = le.AppendUint32(pad(t, column.Align), uint32(4+len(value.Text))<<2)
			t = append(t, value.Text...)
		}
	}
	le.PutUint32(t[tupleXmin:], header.Xmin)
	le.PutUint32(t[tupleXmax:], header.Xmax)
	le.PutUint16(t[tupleInfomask2:], uint16(len(values)))
	le.PutUint16(t[tupleInfomask:], infomask)
	return t
}

func appendNullBits(t Tuple, values []sql.Value) Tuple {
	for 8*(len(t)-tupleBits) < len(values) {
		t = le.AppendUint64(t, 0)
	}
	for i := range values {
		if !values[i].Null {
			t[tupleBits+i/8] |= 1 << (i % 8)
		}
	}
	return t
}

func pad(t Tuple, align int) Tuple {
	for len(t)&(align-1) != 0 {
		t = append(t, 0)
	}
	return t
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

// addPointer adds a line pointer, unless the array would then pass the offset limit.
func (p Page) addPointer(state ItemState, offset, length, limit int) bool {
	lower := p.field(pageLower)
	if lower+pointerSize > limit || p.Items() == maxItems {
		return false
	}
	le.PutUint32(p[lower:], uint32(offset|int(state)<<15|length<<17))
	p.setField(pageLower, lower+pointerSize)
	return true
}

// Truncate keeps only the first items, of which there must be one or more.
// The page must have been filled by Add alone.
func (p Page) Truncate(items int) {
	if items < p.Items() {
		_, upper, _ := p.item(items)
		lower := pageHeader + items*pointerSize
		clear(p[lower:upper])
		p.setField(pageLower, lower)
		p.setField(pageUpper, upper)
	}
}

// LayUpward moves the tuples so that their addresses rise with their item numbers.
// The page must have been filled by Add alone.
func (p Page) LayUpward() {
	before := [PageSize]byte(p)
	to := p.field(pageUpper)
	for number := 1; number <= p.Items(); number++ {
		_, from, length := p.item(number)
		pointer := p[pageHeader+(number-1)*pointerSize:]
		le.PutUint32(pointer, le.Uint32(pointer)-uint32(from)+uint32(to))
		to += copy(p[to:], before[from:from+alignUp(length, maxAlign)])
	}
}

// Renumber sets a tuple's ctid to its block and item, and its leading columns to numbers.
// Those columns must be integers of that length, 4 or 8 bytes.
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
