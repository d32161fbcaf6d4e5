// Package recent remembers what was last learnt about instructions. It stands in front of a map,
// which is several times slower, where every frame of every sample is looked up.
package recent

const slotBits = 12

// A Cache has one slot for many instructions, each given as a file and an offset in it. The zero
// value is empty.
type Cache[File, Value any] [1 << slotBits]struct {
	file   *File
	offset uint64
	value  Value
}

// Claim returns the slot of an instruction, whose file is not nil. If that was another's until
// now, the caller must fill it.
func (c *Cache[File, Value]) Claim(file *File, offset uint64) (value *Value, filled bool) {
	const goldenRatio = 0x9e3779b97f4a7c15
	slot := &c[offset*goldenRatio>>(64-slotBits)]
	if filled = slot.file == file && slot.offset == offset; !filled {
		slot.file, slot.offset = file, offset
	}
	return &slot.value, filled
}
