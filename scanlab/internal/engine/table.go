package engine

// #include "buffer.h"
import "C"

import "unsafe"

// A Table is pages in buffers, and the means to find a block's buffer.
type Table struct {
	buffers []byte
	c       C.struct_table
}

// NewTable returns the table whose pages lie in order in buffers.
func NewTable(buffers []byte) *Table {
	bufferOfBlock := make([]uint32, len(buffers)/C.PAGE_BYTES)
	for block := range bufferOfBlock {
		bufferOfBlock[block] = uint32(block)
	}
	return NewScatteredTable(buffers, bufferOfBlock)
}

// NewScatteredTable returns the table that has each block in the buffer of that number.
func NewScatteredTable(buffers []byte, bufferOfBlock []uint32) *Table {
	blocks := len(bufferOfBlock)
	t := &Table{buffers, C.struct_table{
		buffers:         (*C.uint8_t)(unsafe.SliceData(buffers)),
		blocks:          C.uint32_t(blocks),
		buffer_of_block: (*C.uint32_t)(unsafe.SliceData(bufferOfBlock)),
		chains:          unsafe.SliceData(make([]C.struct_hash_chain, blocks)),
		descriptors:     unsafe.SliceData(make([]C.struct_descriptor, blocks)),
	}}
	C.index_buffers(t.c)
	return t
}

// Blocks returns the number of pages.
func (t *Table) Blocks() int { return int(t.c.blocks) }
