package access

import (
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// Places in amd64's struct pt_regs.
const (
	amd64AX    = 10
	amd64CX    = 11
	amd64DX    = 12
	amd64SI    = 13
	amd64DI    = 14
	amd64Flags = 18
	amd64SP    = 19
)

// amd64Registers has the place of each register, in the order of their encoding.
var amd64Registers = [16]int{amd64AX, amd64CX, amd64DX, 5, amd64SP, 4, amd64SI, amd64DI, 9, 8, 7, 6, 3, 2, 1, 0}

// amd64 is an instruction that is being translated.
type amd64 struct {
	instruction
	inst x86asm.Inst
}

func decodeAMD64(code []byte, pc uint64) instruction {
	length, _ := outlineAMD64(code, pc)
	// x86asm does not know these two, which are common and change no general register.
	const endbr64, vzeroupper = "\xf3\x0f\x1e\xfa", "\xc5\xf8\x77"
	if code = code[:length]; string(code) == endbr64 || string(code) == vzeroupper {
		return instruction{pc: pc, length: length}
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 || inst.Len != length {
		return instruction{pc: pc, length: length, flow: flowCall}
	}
	d := amd64{instruction{pc: pc, length: inst.Len}, inst}
	if !d.control() && !d.stringOperation() {
		d.memoryOperand()
		d.arithmetic()
	}
	return d.instruction
}

// control translates the instructions that change the flow.
func (d *amd64) control() bool {
	relative, direct := d.inst.Args[0].(x86asm.Rel)
	switch op := d.inst.Op; {
	case op == x86asm.CALL || op == x86asm.SYSCALL || op == x86asm.INT || op == x86asm.XBEGIN:
		d.flow = flowCall
	case op == x86asm.JMP && direct:
		d.flow, d.target = flowJump, d.end()+uint64(relative)
	case op == x86asm.JMP || op == x86asm.RET || op == x86asm.UD2 || op == x86asm.HLT:
		d.flow = flowLeave
	case direct:
		d.flow, d.target, d.taken = flowBranch, d.end()+uint64(relative), amd64Conditions[op]
		if d.taken == nil { // loop counts down
			d.set(amd64CX, unknown)
		}
	default:
		return false
	}
	return true
}

var amd64Conditions = func() map[x86asm.Op]func([]uint64) bool {
	const carry, parity, zero, sign, overflow = 1 << 0, 1 << 2, 1 << 6, 1 << 7, 1 << 11
	const less = 1 << 63 // not a flag: the sign differs from the overflow
	conditions := map[x86asm.Op]func([]uint64) bool{}
	for mask, ops := range map[uint64][2]x86asm.Op{
		carry: {x86asm.JB, x86asm.JAE}, zero: {x86asm.JE, x86asm.JNE}, carry | zero: {x86asm.JBE, x86asm.JA},
		sign: {x86asm.JS, x86asm.JNS}, parity: {x86asm.JP, x86asm.JNP}, overflow: {x86asm.JO, x86asm.JNO},
		less: {x86asm.JL, x86asm.JGE}, less | zero: {x86asm.JLE, x86asm.JG},
	} {
		holds := func(registers []uint64) bool {
			flags := registers[amd64Flags]
			if (flags&sign == 0) != (flags&overflow == 0) {
				flags |= less
			}
			return flags&mask != 0
		}
		conditions[ops[0]] = holds
		conditions[ops[1]] = func(registers []uint64) bool { return !holds(registers) }
	}
	return conditions
}()

// stringOperation translates movs, stos and their like. Without rep they are too rare to locate.
func (d *amd64) stringOperation() bool {
	opcode := d.inst.Opcode >> 24
	if d.inst.Prefix[0].IsVEX() || opcode < 0xa4 || opcode > 0xaf || opcode == 0xa8 || opcode == 0xa9 {
		return false
	}
	const movs, stos = 0xa4, 0xaa
	kind := opcode &^ 1
	d.repeats = (kind == movs || kind == stos) &&
		slices.ContainsFunc(d.inst.Prefix[:], func(p x86asm.Prefix) bool { return p&0xff == x86asm.PrefixREP })
	if d.repeats {
		d.operand = operand{address: register(amd64DI), size: 1, write: true}
		if kind == movs {
			d.source = register(amd64SI)
		}
	}
	d.clobber(amd64AX, amd64CX, amd64SI, amd64DI)
	return true
}

func (d *amd64) memoryOperand() {
	op := d.inst.Op
	for n, arg := range d.inst.Args {
		m, ok := arg.(x86asm.Mem)
		if !ok || op == x86asm.LEA || op == x86asm.NOP {
			continue
		}
		write := n == 0 && !amd64OnlyReads(op) || op == x86asm.XCHG
		d.operand = operand{address: d.address(m), size: max(d.inst.MemBytes, 1), write: write}
		d.fuses = op == x86asm.CMP || op == x86asm.TEST
		if write && op == x86asm.MOV {
			d.stored = d.value(1)
		}
	}
}

// amd64OnlyReads reports whether an instruction leaves its first operand as it was.
func amd64OnlyReads(op x86asm.Op) bool {
	switch op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH, x86asm.NOP, x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV,
		x86asm.LDMXCSR, x86asm.VLDMXCSR, x86asm.CLFLUSH, x86asm.XRSTOR, x86asm.FXRSTOR:
		return true
	}
	name := op.String()
	if strings.HasPrefix(name, "F") { // x87
		return !strings.Contains(name, "ST") && !strings.Contains(name, "SAVE")
	}
	return strings.HasPrefix(name, "PREFETCH")
}

func (d *amd64) address(m x86asm.Mem) *expr {
	displacement := m.Disp
	if displacement == int64(uint32(displacement)) { // x86asm leaves 32 bits unsigned
		displacement = int64(int32(displacement))
	}
	// In a vector instruction, x86asm shows an address relative to the PC as one without base or scale.
	vector := slices.ContainsFunc(d.inst.Prefix[:2], func(p x86asm.Prefix) bool { return p.IsVEX() || p.IsEVEX() })
	switch {
	case m.Segment == x86asm.FS || m.Segment == x86asm.GS || d.inst.AddrSize == 32:
		return unknown
	case m.Base == x86asm.RIP || vector && m.Base == 0 && m.Scale == 0:
		return linked(d.end() + uint64(displacement))
	}
	address := constant(displacement)
	if m.Base != 0 {
		address = plus(amd64Read(m.Base), displacement)
	}
	if m.Index != 0 {
		address = apply(opAdd, address, shiftLeft(amd64Read(m.Index), bits.TrailingZeros8(m.Scale)))
	}
	return address
}

// amd64General returns the place and the width of a general register. The width of any other is 0.
func amd64General(r x86asm.Reg) (place, width int) {
	switch {
	case r >= x86asm.AL && r <= x86asm.BH:
		return amd64Registers[(r-x86asm.AL)%4], 8
	case r >= x86asm.SPB && r <= x86asm.R15B:
		return amd64Registers[r-x86asm.SPB+4], 8
	case r >= x86asm.AX && r <= x86asm.R15:
		return amd64Registers[(r-x86asm.AX)%16], 16 << ((r - x86asm.AX) / 16)
	}
	return 0, 0
}

func amd64Read(r x86asm.Reg) *expr {
	place, width := amd64General(r)
	if width == 0 || r >= x86asm.AH && r <= x86asm.BH {
		return unknown
	}
	return zeroExtend(register(place), width)
}

// value returns the nth operand.
func (d *amd64) value(n int) *expr {
	switch arg := d.inst.Args[n].(type) {
	case x86asm.Reg:
		return amd64Read(arg)
	case x86asm.Imm:
		return constant(int64(arg))
	case x86asm.Mem:
		if d.inst.MemBytes > 0 && d.inst.MemBytes <= 8 {
			return load(d.address(arg), d.inst.MemBytes)
		}
	}
	return unknown
}

// width returns the bits of the nth operand.
func (d *amd64) width(n int) int {
	if r, ok := d.inst.Args[n].(x86asm.Reg); ok {
		_, width := amd64General(r)
		return width
	}
	return 8 * d.inst.MemBytes
}

// write gives the nth operand a value, if it is a general register.
func (d *amd64) write(n int, value *expr) {
	r, _ := d.inst.Args[n].(x86asm.Reg)
	switch place, width := amd64General(r); {
	case width >= 32:
		d.set(place, zeroExtend(value, width))
	case width > 0:
		d.set(place, unknown)
	}
}

func (d *amd64) clobber(places ...int) {
	for _, place := range places {
		d.set(place, unknown)
	}
}

var amd64Operators = map[x86asm.Op]operator{
	x86asm.ADD: opAdd, x86asm.SUB: opSub, x86asm.IMUL: opMul, x86asm.AND: opAnd, x86asm.OR: opOr, x86asm.XOR: opXor,
	x86asm.SHL: opShiftLeft, x86asm.SHR: opShiftRight, x86asm.SAR: opShiftSigned,
	x86asm.SHLX: opShiftLeft, x86asm.SHRX: opShiftRight, x86asm.SARX: opShiftSigned,
}

// arithmetic translates what an instruction does to the general registers.
func (d *amd64) arithmetic() {
	args := d.inst.Args
	if op, ok := amd64Operators[d.inst.Op]; ok && args[1] != nil {
		d.write(0, d.binary(op))
		return
	}
	switch d.inst.Op {
	case x86asm.MOV, x86asm.MOVZX:
		d.write(0, d.value(1))
	case x86asm.MOVSX, x86asm.MOVSXD:
		d.write(0, signExtend(d.value(1), d.width(1)))
	case x86asm.CDQE:
		d.set(amd64AX, signExtend(register(amd64AX), 32))
	case x86asm.LEA:
		m, _ := args[1].(x86asm.Mem)
		d.write(0, d.address(m))
	case x86asm.INC:
		d.write(0, plus(d.value(0), 1))
	case x86asm.DEC:
		d.write(0, plus(d.value(0), -1))
	case x86asm.PUSH:
		d.set(amd64SP, plus(register(amd64SP), -8))
	case x86asm.POP:
		d.set(amd64SP, plus(register(amd64SP), 8))
		d.write(0, unknown)
	case x86asm.MUL:
		d.clobber(amd64AX, amd64DX)
		if d.width(0) == 64 {
			d.set(amd64DX, apply(opMulHigh, register(amd64AX), d.value(0)))
		}
	case x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		d.clobber(amd64AX, amd64DX)
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		d.clobber(amd64DX)
	case x86asm.CMPXCHG:
		d.clobber(amd64AX)
		d.write(0, unknown)
	case x86asm.XCHG, x86asm.XADD, x86asm.MULX:
		d.write(0, unknown)
		d.write(1, unknown)
	case x86asm.PCMPESTRI, x86asm.PCMPISTRI, x86asm.VPCMPESTRI, x86asm.VPCMPISTRI:
		d.clobber(amd64CX)
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.PAUSE, x86asm.LFENCE, x86asm.SFENCE, x86asm.MFENCE:
	default:
		d.write(0, unknown)
		if args[0] == nil || d.inst.Op == x86asm.ENTER || d.inst.Op == x86asm.XLATB { // its operands are implied
			d.clobber(amd64Registers[:]...)
		}
	}
}

// binary returns the result of an operation on the last two operands.
func (d *amd64) binary(op operator) *expr {
	first := 0
	if d.inst.Args[2] != nil {
		first = 1
	}
	a, b, width := d.value(first), d.value(first+1), d.width(0)
	switch op {
	case opXor, opSub:
		if d.inst.Args[0] == d.inst.Args[1] {
			return constant(0)
		}
	case opShiftSigned:
		a = signExtend(a, width)
		fallthrough
	case opShiftLeft, opShiftRight:
		b = apply(opAnd, b, constant(width-1))
	}
	return apply(op, a, b)
}
