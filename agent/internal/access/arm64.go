package access

import (
	"encoding/binary"
	"math/bits"
)

// arm64 is an instruction that is being translated. It is taken apart by the fields of its encoding,
// since arm64asm hides the offsets of addresses and does not know the atomics.
type arm64 struct {
	instruction
	word uint32
}

// arm64Zero is the number that names the zero register or, as a base, the stack pointer.
const arm64Zero = 31

func decodeARM64(code []byte, pc uint64) instruction {
	if len(code) < 4 {
		return instruction{}
	}
	d := arm64{instruction{pc: pc, length: 4}, binary.LittleEndian.Uint32(code)}
	switch {
	case d.isControl():
		d.control()
	case d.is(0x0a000000, 0x08000000):
		d.loadOrStore()
	case d.is(0x1c000000, 0x10000000):
		d.withImmediate()
	case d.is(0x0e000000, 0x0a000000):
		d.withRegisters()
	case d.is(0x9e000000, 0x84000000):
		d.scalable()
	case d.is(0x5f20fc00, 0x1e200000), d.is(0x9fe0ec00, 0x0e002c00), d.is(0x1e000000, 0x04000000):
		d.set(d.field(0, 5), unknown) // a conversion, a move from a vector, or SVE's arithmetic
	}
	return d.instruction
}

func outlineARM64(code []byte, pc uint64) (length int, target uint64) {
	if len(code) < 4 {
		return 0, 0
	}
	d := arm64{instruction{pc: pc}, binary.LittleEndian.Uint32(code)}
	if d.isControl() {
		d.control()
	}
	return 4, d.target
}

func (d *arm64) isControl() bool            { return d.is(0x1c000000, 0x14000000) }
func (d *arm64) is(mask, value uint32) bool { return d.word&mask == value }
func (d *arm64) field(low, width int) int   { return int(d.word >> low & (1<<width - 1)) }
func (d *arm64) bit(n int) bool             { return d.field(n, 1) == 1 }
func (d *arm64) signed(low, width int) int64 {
	return int64(int32(d.word<<(32-low-width)) >> (32 - width))
}

// width returns the bits that an arithmetic instruction works on.
func (d *arm64) width() int { return 32 << d.field(31, 1) }

// base returns the register in bits 5 to 9, where 31 is the stack pointer.
func (d *arm64) base() *expr { return register(d.field(5, 5)) }

// read returns the register whose number starts at a bit, where 31 is zero.
func (d *arm64) read(low int) *expr {
	if number := d.field(low, 5); number != arm64Zero {
		return register(number)
	}
	return constant(0)
}

func (d *arm64) write(low int, value *expr) {
	if number := d.field(low, 5); number != arm64Zero {
		d.set(number, value)
	}
}

func (d *arm64) control() {
	relative := func(low, width int) uint64 { return d.pc + uint64(4*d.signed(low, width)) }
	switch {
	case d.is(0xfc000000, 0x14000000): // b
		d.flow, d.target = flowJump, relative(0, 26)
	case d.is(0xff000000, 0x54000000), d.is(0x7e000000, 0x34000000): // b.cond, cbz
		d.flow, d.target = flowBranch, relative(5, 19)
	case d.is(0x7e000000, 0x36000000): // tbz
		d.flow, d.target = flowBranch, relative(5, 14)
	case d.is(0xffffffe0, 0xd50b7420): // dc zva
		d.operand = operand{address: d.read(0), size: 64, write: true}
	case d.is(0xffe00000, 0xd5200000): // mrs
		d.write(0, unknown)
	case d.is(0xffe00000, 0xd5000000): // hints and barriers
	case d.is(0xfe200000, 0xd6000000): // br, ret
		d.flow = flowLeave
	default:
		d.flow = flowCall
	}
}

func (d *arm64) loadOrStore() {
	size, vector, loads := 1<<d.field(30, 2), d.bit(26), d.bit(22)
	switch {
	case d.is(0x3f000000, 0x08000000): // exclusive, ordered, and compare and swap
		ordered := d.bit(23) && !d.bit(21)
		d.operand = operand{d.base(), size, !ordered || !loads}
		if loads {
			d.write(0, unknown)
		}
		d.write(10, unknown)
		d.write(16, unknown)
		if pair := !d.bit(23) && d.bit(21); pair {
			d.operand.size = 8 << d.field(30, 1)
			d.set(d.field(16, 5)|1, unknown)
		}
	case d.is(0xbe000000, 0x0c000000):
		d.structures()
	case d.is(0x3b000000, 0x18000000): // literal
		d.operand = operand{address: linked(d.pc + uint64(4*d.signed(5, 19))), size: 4 << (d.field(30, 2) % 2)}
		if !vector {
			d.write(0, unknown)
		}
	case d.is(0x38000000, 0x28000000): // pair
		if size = 4 << d.field(31, 1); vector {
			size = 4 << d.field(30, 2)
		}
		d.operand = operand{d.indexed(d.signed(15, 7)*int64(size), d.field(23, 2)), 2 * size, !loads}
		if loads && !vector {
			d.write(0, unknown)
			d.write(10, unknown)
		}
	case d.is(0x3f200c00, 0x38200000): // atomics, and ldapr
		d.operand = operand{d.base(), size, d.field(12, 4) != 0xc}
		d.write(0, unknown)
	case d.is(0x38000000, 0x38000000), d.is(0x3f200c00, 0x19000000):
		d.single()
	default: // memory tags, and copies, which change several registers
		d.flow = flowCall
	}
}

// indexed returns base plus offset, in one of the modes that may also update the base.
func (d *arm64) indexed(offset int64, mode int) *expr {
	const after, before = 1, 3
	if mode == after || mode == before {
		d.set(d.field(5, 5), plus(d.base(), offset))
	}
	if mode == after {
		return d.base()
	}
	return plus(d.base(), offset)
}

// single translates a load or store of one register.
func (d *arm64) single() {
	scale, vector, kind := d.field(30, 2), d.bit(26), d.field(22, 2)
	if vector {
		scale, kind = scale+kind&2*2, kind&1
	}
	size := 1 << scale
	var address *expr
	switch {
	case d.bit(24) && d.bit(29):
		address = plus(d.base(), int64(d.field(10, 12)*size))
	case !d.bit(21):
		address = d.indexed(d.signed(12, 9), d.field(10, 2))
	case d.field(10, 2) == 2:
		address = apply(opAdd, d.base(), d.extended(scale*d.field(12, 1)))
	default: // with pointer authentication
		d.flow = flowCall
		return
	}
	d.operand = operand{address, size, kind == 0}
	switch prefetch := size == 8 && kind == 2; {
	case vector || prefetch:
	case kind == 0:
		d.stored = d.read(0)
	case kind == 1:
		d.write(0, load(address, size))
	default:
		d.write(0, zeroExtend(signExtend(load(address, size), 8*size), 64>>(kind&1)))
	}
}

// extended returns the register in bits 16 to 20, extended as bits 13 to 15 say, and shifted.
func (d *arm64) extended(shift int) *expr {
	extend := zeroExtend
	if d.bit(15) {
		extend = signExtend
	}
	return shiftLeft(extend(d.read(16), 8<<d.field(13, 2)), shift)
}

// structures translates ld1 to ld4 and st1 to st4.
func (d *arm64) structures() {
	size := [16]int{0: 4, 2: 4, 4: 3, 6: 3, 7: 1, 8: 2, 10: 2}[d.field(12, 4)] * 8 << d.field(30, 1)
	if oneLane := d.bit(24); oneLane {
		scale := d.field(14, 2)
		switch scale {
		case 3:
			scale = d.field(10, 2)
		case 2:
			scale += d.field(10, 1)
		}
		size = (d.field(13, 1)*2 + d.field(21, 1) + 1) << scale
	}
	d.operand = operand{d.base(), max(size, 1), !d.bit(22)}
	if d.bit(23) && d.field(16, 5) == arm64Zero {
		d.set(d.field(5, 5), plus(d.base(), int64(size)))
	} else if d.bit(23) {
		d.set(d.field(5, 5), apply(opAdd, d.base(), d.read(16)))
	}
}

// scalable translates SVE's loads and stores. The length of a vector is not known, so the size is the least.
func (d *arm64) scalable() {
	const loads, stores = 0xa4000000, 0xe4000000
	d.operand = operand{unknown, 16, d.is(0xfe000000, stores)}
	switch {
	case d.is(0xfe00e000, loads|0x4000), d.is(0xfe00e000, stores|0x4000):
		scale := d.field(23, 2)
		if signExtends := !d.operand.write && scale > d.field(21, 2); signExtends {
			scale = 3 - scale
		}
		d.operand.address = apply(opAdd, d.base(), shiftLeft(d.read(16), scale))
	case d.is(0xfe0fe000, loads|0xa000), d.is(0xfe0fe000, stores|0xe000):
		d.operand.address = d.base()
	}
}

func (d *arm64) withImmediate() {
	value := unknown
	switch {
	case d.is(0x9f000000, 0x10000000): // adr
		d.write(0, linked(d.pc+uint64(d.signed(5, 19)<<2)+uint64(d.field(29, 2))))
		return
	case d.is(0x9f000000, 0x90000000): // adrp
		value = linked(d.pc&^0xfff + uint64(d.signed(5, 19)<<14) + uint64(d.field(29, 2)<<12))
	case d.is(0x1f800000, 0x11000000): // add, sub
		value = d.addOrSubtract(d.base(), constant(d.field(10, 12)<<(12*d.field(22, 1))))
	case d.is(0x1f800000, 0x12000000): // and, orr, eor
		value = apply(arm64Logic[d.field(29, 2)], d.read(5), constant(d.bitmask()))
	case d.is(0x7f800000, 0x52800000): // movz
		value = constant(d.field(5, 16) << (16 * d.field(21, 2)))
	case d.is(0x7f800000, 0x72800000): // movk
		shift := 16 * d.field(21, 2)
		value = apply(opOr, apply(opAnd, d.read(0), constant(^(0xffff<<shift))), constant(d.field(5, 16)<<shift))
	case d.is(0x3f800000, 0x13000000): // sbfm and ubfm, which are also the shifts and extensions
		extend, shift := signExtend, opShiftSigned
		if d.bit(30) {
			extend, shift = zeroExtend, opShiftRight
		}
		rotation, top := d.field(16, 6), d.field(10, 6)
		if value = extend(d.read(5), top+1); top >= rotation {
			value = apply(shift, value, constant(rotation))
		} else {
			value = shiftLeft(value, d.width()-rotation)
		}
	}
	if toStackPointer := d.is(0x3f800000, 0x11000000); toStackPointer {
		d.set(d.field(0, 5), zeroExtend(value, d.width()))
	} else {
		d.write(0, zeroExtend(value, d.width()))
	}
}

var (
	arm64Logic  = [4]operator{opAnd, opOr, opXor, opAnd}
	arm64Shifts = [3]operator{opShiftLeft, opShiftRight, opShiftSigned}
)

func (d *arm64) addOrSubtract(a, b *expr) *expr {
	if d.bit(30) {
		return apply(opSub, a, b)
	}
	return apply(opAdd, a, b)
}

// bitmask returns the immediate of a logical instruction: a run of ones, repeated and rotated.
func (d *arm64) bitmask() uint64 {
	period := 1 << max(bits.Len(uint(d.field(22, 1)<<6|d.field(10, 6)^0x3f))-1, 0)
	mask := uint64(1)<<(d.field(10, 6)%period+1) - 1
	for ; period < 64; period *= 2 {
		mask |= mask << period
	}
	return bits.RotateLeft64(mask, -d.field(16, 6))
}

func (d *arm64) withRegisters() {
	value := unknown
	switch {
	case d.is(0x1f200000, 0x0a000000): // and, orr, eor
		value = apply(arm64Logic[d.field(29, 2)], d.read(5), d.shifted(16, d.field(22, 2), constant(d.field(10, 6))))
		if d.is(0x7fe0ffe0, 0x2a0003e0) { // mov
			value = d.read(16)
		}
	case d.is(0x1f200000, 0x0b000000): // add, sub
		value = d.addOrSubtract(d.read(5), d.shifted(16, d.field(22, 2), constant(d.field(10, 6))))
	case d.is(0x1f200000, 0x0b200000): // add, sub, extended
		value = d.addOrSubtract(d.base(), d.extended(d.field(10, 3)))
		if !d.bit(29) {
			d.set(d.field(0, 5), zeroExtend(value, d.width()))
			return
		}
	case d.is(0x7fe0f000, 0x1ac02000): // lsl, lsr, asr
		value = d.shifted(5, d.field(10, 2), apply(opAnd, d.read(16), constant(d.width()-1)))
	case d.is(0x7fe08000, 0x1b000000): // madd
		value = apply(opAdd, d.read(10), apply(opMul, d.read(5), d.read(16)))
	case d.is(0x7fe08000, 0x1b008000): // msub
		value = apply(opSub, d.read(10), apply(opMul, d.read(5), d.read(16)))
	case d.is(0xffe08000, 0x9bc00000): // umulh
		value = apply(opMulHigh, d.read(5), d.read(16))
	}
	d.write(0, zeroExtend(value, d.width()))
}

// shifted returns the register whose number starts at a bit, after one of the four kinds of shift.
func (d *arm64) shifted(low, kind int, by *expr) *expr {
	switch {
	case kind >= len(arm64Shifts):
		return unknown
	case arm64Shifts[kind] == opShiftSigned:
		return apply(opShiftSigned, signExtend(d.read(low), d.width()), by)
	}
	return apply(arm64Shifts[kind], zeroExtend(d.read(low), d.width()), by)
}
