package gotab

import (
	"encoding/binary"
	"iter"
)

// Indices of the 32-bit fields of runtime._func.
const (
	funcName       = 1
	funcFrameSizes = 4
	funcFiles      = 5
	funcLines      = 6
	funcPCTables   = 7 // how many follow the fixed fields
	funcUnit       = 8
	funcStartLine  = 9  // absent before Go 1.20
	funcFlags      = 10 // bytes: kind, flags, padding, number of data offsets
	funcFields     = 11
)

const (
	inlineIndexTable = 2 // among a function's PC tables
	inlineTreeData   = 3 // among its data offsets
	inlinedCallSize  = 16

	maxInlineDepth = 100
	maxTableSize   = 1 << 20 // of one function's PC table
)

// Flags are the runtime's notes on a function.
type Flags uint8

// The values are those of internal/abi.FuncFlag.
const (
	TopFrame Flags = 1 << iota // tracebacks end here
	WritesSP                   // it may move to another stack
	Assembly
)

// Func is one Go function.
type Func struct {
	Entry, End uint64

	table  *Table
	record []byte
}

// Position is a place in a function's source.
type Position struct {
	Function, File  string
	Line, StartLine int
}

func (f Func) field(i uint64) uint32 { return uint32At(f.record, 4*i) }

// Name returns the function's name, qualified by its package's path.
func (f Func) Name() string { return stringAt(f.table.names, f.field(funcName)) }

// Flags returns the function's flags.
func (f Func) Flags() Flags {
	if f.table.go118 {
		return Flags(f.field(funcFlags-1) >> 8)
	}
	return Flags(f.field(funcFlags) >> 8)
}

// FrameSize returns how far the function has moved the stack pointer at addr.
func (f Func) FrameSize(addr uint64) (uint64, bool) {
	size := f.value(f.field(funcFrameSizes), addr)
	return uint64(size), size >= 0
}

// FrameStart returns the address that follows the first instruction to move
// the stack pointer, and how far that moves it.
func (f Func) FrameStart() (addr, size uint64, ok bool) {
	addr = f.Entry
	for end, size := range f.runs(f.field(funcFrameSizes)) {
		if size > 0 {
			return addr, uint64(size), true
		}
		addr = end
	}
	return 0, 0, false
}

// Positions returns where addr is in the source: first in the innermost
// inlined call, last in f itself.
func (f Func) Positions(addr uint64) []Position {
	var positions []Position
	for len(positions) < maxInlineDepth {
		call := f.inlinedCall(addr)
		if call == nil {
			break
		}
		name, site, startLine := uint32At(call, 4), uint32At(call, 8), uint32At(call, 12)
		positions = append(positions, f.position(addr, stringAt(f.table.names, name), startLine))
		addr = f.Entry + uint64(site)
	}
	startLine := f.field(funcStartLine)
	if f.table.go118 {
		startLine = 0
	}
	return append(positions, f.position(addr, f.Name(), startLine))
}

func (f Func) position(addr uint64, name string, startLine uint32) Position {
	p := Position{Function: name, StartLine: int(startLine)}
	if file := f.value(f.field(funcFiles), addr); file >= 0 {
		p.File = stringAt(f.table.files, uint32At(f.table.units, 4*(uint64(f.field(funcUnit))+uint64(file))))
		p.Line = int(max(f.value(f.field(funcLines), addr), 0))
	}
	return p
}

// inlinedCall returns the runtime.inlinedCall that addr is part of, or nil.
func (f Func) inlinedCall(addr uint64) []byte {
	tables := uint64(f.field(funcPCTables))
	if f.table.go118 || tables <= inlineIndexTable || f.field(funcFlags)>>24 <= inlineTreeData {
		return nil
	}
	index := f.value(f.field(funcFields+inlineIndexTable), addr)
	if index < 0 {
		return nil
	}
	tree := f.table.funcData + uint64(f.field(funcFields+tables+inlineTreeData))
	return f.table.image(tree+uint64(index)*inlinedCallSize, inlinedCallSize)
}

// value returns what a PC table says of addr, or -1.
func (f Func) value(table uint32, addr uint64) int64 {
	for end, value := range f.runs(table) {
		if addr < end {
			return value
		}
	}
	return -1
}

// runs decodes a PC table into the end and the value of each run of instructions.
func (f Func) runs(table uint32) iter.Seq2[uint64, int64] {
	return func(yield func(uint64, int64) bool) {
		if table == 0 {
			return
		}
		data := from(f.table.values, table)
		data = data[:min(len(data), maxTableSize)]
		for end, value := f.Entry, int64(-1); ; {
			change, n := binary.Varint(data)
			if n <= 0 || change == 0 && end != f.Entry {
				return
			}
			length, m := binary.Uvarint(data[n:])
			end += length * f.table.quantum
			value += change
			if m <= 0 || !yield(end, value) {
				return
			}
			data = data[n+m:]
		}
	}
}
