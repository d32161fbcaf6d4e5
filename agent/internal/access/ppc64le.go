package access

import (
	"encoding/binary"
	"math/bits"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/arch/ppc64/ppc64asm"
)

// ppc64 is an instruction that is being translated.
type ppc64 struct {
	instruction
	inst ppc64asm.Inst
}

func decodePPC64(code []byte, pc uint64) instruction {
	length, _ := outlinePPC64(code, pc)
	inst, err := ppc64asm.Decode(code[:length], binary.LittleEndian)
	if err != nil || inst.Op == 0 {
		return instruction{pc: pc, length: length, flow: flowCall}
	}
	d := ppc64{instruction{pc: pc, length: inst.Len}, inst}
	if transfer := ppc64Transfers()[inst.Op]; transfer.size > 0 {
		d.loadOrStore(transfer)
	} else if !d.control() {
		d.arithmetic()
	}
	return d.instruction
}

func outlinePPC64(code []byte, pc uint64) (length int, target uint64) {
	if len(code) < 4 {
		return 0, 0
	}
	const prefix, branch, jump = 1, 16, 18
	word := binary.LittleEndian.Uint32(code)
	switch plain := word&3 == 0; { // neither absolute nor a call
	case word>>26 == prefix && len(code) >= 8:
		return 8, 0
	case word>>26 == branch && plain:
		return 4, pc + uint64(int16(word))
	case word>>26 == jump && plain:
		return 4, pc + uint64(int32(word<<6)>>6)
	}
	return 4, 0
}

func (d *ppc64) control() bool {
	switch d.inst.Op {
	case ppc64asm.B:
		d.flow, d.target = flowJump, d.pc+uint64(d.number(0))
	case ppc64asm.BC:
		d.flow, d.target = flowBranch, d.pc+uint64(d.number(2))
	case ppc64asm.BCLR, ppc64asm.BCCTR:
		const always = 0x14
		if d.number(0)&always == always {
			d.flow = flowLeave
		}
	case ppc64asm.BL, ppc64asm.BCL, ppc64asm.BCLRL, ppc64asm.BCCTRL, ppc64asm.SC, ppc64asm.SCV,
		ppc64asm.LMW, ppc64asm.LSWI, ppc64asm.LSWX: // The last three load any number of registers.
		d.flow = flowCall
	default:
		return false
	}
	return true
}

// A ppc64Transfer is what the name of a load or a store says about it.
type ppc64Transfer struct {
	size                             int
	store, signed, updates, reserves bool
	reversed                         bool
}

// ppc64Transfers describes the loads and stores. Their names are regular, and there are some 150.
var ppc64Transfers = sync.OnceValue(func() map[ppc64asm.Op]ppc64Transfer {
	sizes := map[string]int{
		"b": 1, "h": 2, "w": 4, "d": 8, "q": 16, "fs": 4, "fd": 8, "fiw": 4, "v": 16, "veb": 1, "veh": 2, "vew": 4,
		"xsd": 8, "xssp": 4, "xsib": 1, "xsih": 2, "xsiw": 4, "xvds": 8, "xvws": 4, "xvp": 32,
		"xv": 16, "xvd2": 16, "xvw4": 16, "xvh8": 16, "xvb16": 16,
	}
	pattern := regexp.MustCompile(`^p?(l|st)(\w+?)(z|a|br|ar|c)?(u?)x?\.?$`)
	transfers := map[ppc64asm.Op]ppc64Transfer{ppc64asm.DCBT: {size: 1}, ppc64asm.DCBTST: {size: 1},
		ppc64asm.DCBZ: {size: 128, store: true}}
	for op := ppc64asm.Op(1); !strings.HasPrefix(op.String(), "Op("); op++ {
		if m := pattern.FindStringSubmatch(op.String()); m != nil && sizes[m[2]] > 0 {
			transfers[op] = ppc64Transfer{size: sizes[m[2]], store: m[1] == "st", updates: m[4] == "u",
				signed: m[3] == "a", reserves: m[3] == "ar", reversed: m[3] == "br"}
		}
	}
	return transfers
})

func (d *ppc64) loadOrStore(t ppc64Transfer) {
	var address *expr
	base := 1
	switch _, hasOffset := d.inst.Args[1].(ppc64asm.Offset); {
	case hasOffset && d.inst.Len == 8 && d.number(3) == 1:
		address = linked(d.pc + uint64(d.number(1)))
	case hasOffset:
		address, base = plus(d.baseOrZero(2), d.number(1)), 2
	case d.inst.Op == ppc64asm.DCBT || d.inst.Op == ppc64asm.DCBTST || d.inst.Op == ppc64asm.DCBZ:
		d.operand = operand{apply(opAdd, d.baseOrZero(0), d.value(1)), t.size, t.store}
		return
	default:
		address = apply(opAdd, d.baseOrZero(1), d.value(2))
	}
	d.operand = operand{address, t.size, t.store || t.reserves}
	if t.updates {
		d.write(base, address)
	}

	first, general := d.general(0)
	switch {
	case !general || t.store && (t.reversed || t.size > 8):
	case t.store:
		d.stored = d.value(0)
	case t.size > 8:
		d.set(first, unknown)
		d.set(first|1, unknown)
	case t.reversed:
		d.set(first, unknown)
	case t.signed:
		d.set(first, signExtend(load(address, t.size), 8*t.size))
	default:
		d.set(first, load(address, t.size))
	}
}

// general returns the number of the nth operand, if it is a general register.
func (d *ppc64) general(n int) (int, bool) {
	r, ok := d.inst.Args[n].(ppc64asm.Reg)
	return int(r - ppc64asm.R0), ok && r >= ppc64asm.R0 && r <= ppc64asm.R31
}

func (d *ppc64) number(n int) int64 {
	switch arg := d.inst.Args[n].(type) {
	case ppc64asm.Imm:
		return int64(arg)
	case ppc64asm.Offset:
		return int64(arg)
	case ppc64asm.PCRel:
		return int64(arg)
	}
	return 0
}

func (d *ppc64) value(n int) *expr {
	if number, ok := d.general(n); ok {
		return register(number)
	}
	return constant(d.number(n))
}

// baseOrZero returns an operand in which r0 stands for zero.
func (d *ppc64) baseOrZero(n int) *expr {
	if d.inst.Args[n] == ppc64asm.R0 {
		return constant(0)
	}
	return d.value(n)
}

func (d *ppc64) write(n int, value *expr) {
	if number, ok := d.general(n); ok {
		d.set(number, value)
	}
}

var ppc64Operators = map[ppc64asm.Op]operator{
	ppc64asm.ADD: opAdd, ppc64asm.MULLD: opMul, ppc64asm.MULLI: opMul, ppc64asm.MULHDU: opMulHigh,
	ppc64asm.AND: opAnd, ppc64asm.ANDICC: opAnd, ppc64asm.OR: opOr, ppc64asm.ORI: opOr,
	ppc64asm.XOR: opXor, ppc64asm.XORI: opXor, ppc64asm.SRADI: opShiftSigned,
}

// arithmetic translates what an instruction does to its first operand, which is the only one that it can change.
func (d *ppc64) arithmetic() {
	a, b := d.value(1), d.value(2)
	value := unknown
	if op, ok := ppc64Operators[d.inst.Op]; ok {
		value = apply(op, a, b)
	}
	rotated := func(e *expr, first, last int64) *expr {
		return apply(opAnd, apply(opRotateLeft, e, b), constant(ppc64Mask(first, last)))
	}
	switch d.inst.Op {
	case ppc64asm.OR, ppc64asm.ORI:
		if d.inst.Args[2] == d.inst.Args[1] || d.inst.Args[2] == ppc64asm.Imm(0) { // mr, nop
			value = a
		}
	case ppc64asm.LI:
		value = a
	case ppc64asm.ADDI:
		value = plus(d.baseOrZero(1), d.number(2))
	case ppc64asm.ADDIS:
		value = plus(d.baseOrZero(1), d.number(2)<<16)
	case ppc64asm.SUBF:
		value = apply(opSub, b, a)
	case ppc64asm.EXTSW:
		value = signExtend(a, 32)
	case ppc64asm.SLD:
		value = apply(opShiftLeft, a, zeroExtend(b, 7))
	case ppc64asm.SRD:
		value = apply(opShiftRight, a, zeroExtend(b, 7))
	case ppc64asm.RLDICL:
		value = rotated(a, d.number(3), 63)
	case ppc64asm.RLDICR:
		value = rotated(a, 0, d.number(3))
	case ppc64asm.RLDIC:
		value = rotated(a, d.number(3), 63-d.number(2))
	case ppc64asm.RLWINM:
		value = rotated(apply(opOr, zeroExtend(a, 32), shiftLeft(a, 32)), d.number(3)+32, d.number(4)+32)
	}
	d.write(0, value)
}

// ppc64Mask returns ones from the first bit round to the last, where bit 0 is the highest.
func ppc64Mask(first, last int64) uint64 {
	ones := (last-first)&63 + 1
	return bits.RotateLeft64(1<<ones-1, int(63-last))
}
