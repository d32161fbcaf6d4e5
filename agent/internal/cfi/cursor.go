package cfi

// cursor reads little-endian values. Reading past the end yields zeros and
// sets failed, so callers check once.
type cursor struct {
	data     []byte // from the start of the section, so that positions are offsets in it
	position uint64
	failed   bool
}

func (c *cursor) left() uint64 { return uint64(len(c.data)) - c.position }

func (c *cursor) done() bool { return c.left() == 0 }

func (c *cursor) fail() {
	c.position, c.failed = uint64(len(c.data)), true
}

func (c *cursor) skip(n uint64) {
	if n > c.left() {
		c.fail()
		return
	}
	c.position += n
}

// block consumes n bytes and returns a cursor over them.
func (c *cursor) block(n uint64) cursor {
	start := c.position
	if c.skip(n); c.failed {
		return cursor{failed: true}
	}
	return cursor{data: c.data[:c.position], position: start}
}

func (c *cursor) byte() byte {
	if c.done() {
		c.failed = true
		return 0
	}
	c.position++
	return c.data[c.position-1]
}

func (c *cursor) fixed(size int) (v uint64) {
	for i := range size {
		v |= uint64(c.byte()) << (8 * i)
	}
	return v
}

func (c *cursor) signed(size int) int64 { return extend(c.fixed(size), 8*size) }

func (c *cursor) leb() (v uint64, bits int) {
	for bits < 70 {
		b := c.byte()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, min(bits, 64)
		}
	}
	c.fail()
	return 0, 64
}

func (c *cursor) uleb() uint64 {
	v, _ := c.leb()
	return v
}

func (c *cursor) sleb() int64 { return extend(c.leb()) }

// extend sign-extends the low bits of v.
func extend(v uint64, bits int) int64 { return int64(v) << (64 - bits) >> (64 - bits) }

func (c *cursor) text() []byte {
	start := c.position
	for c.byte() != 0 {
		continue
	}
	return c.data[start:c.position]
}

// A pointer's encoding has its format in the low bits, and above them what it
// is relative to.
const (
	formatMask     = 0x0f
	absolute       = 0x00
	relativeToSelf = 0x10
)

// pointer reads an encoded address from a section that is loaded at addr.
func (c *cursor) pointer(encoding byte, addr uint64) (v uint64) {
	switch encoding &^ formatMask {
	case absolute:
	case relativeToSelf:
		v = addr + c.position
	default:
		c.fail()
	}
	switch encoding & formatMask {
	case 0x00, 0x04, 0x0c:
		return v + c.fixed(8)
	case 0x01:
		return v + c.uleb()
	case 0x02:
		return v + c.fixed(2)
	case 0x03:
		return v + c.fixed(4)
	case 0x09:
		return v + uint64(c.sleb())
	case 0x0a:
		return v + uint64(c.signed(2))
	case 0x0b:
		return v + uint64(c.signed(4))
	}
	c.fail()
	return 0
}
