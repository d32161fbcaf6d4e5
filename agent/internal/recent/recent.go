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

// Get returns the value of an instruction, and asks find for it unless it is in its slot. The file
// must not be nil.
func (c *Cache[File, Value]) Get(file *File, offset uint64, find func() Value) Value {
	const goldenRatio = 0x9e3779b97f4a7c15
	slot := &c[offset*goldenRatio>>(64-slotBits)]
	if slot.file != file || slot.offset != offset {
		slot.file, slot.offset, slot.value = file, offset, find()
	}
	return slot.value
}
