package access

import "math/bits"

// An expr is a 64-bit value, as a tree of operations on registers, constants and memory.
type expr struct {
	op   operator
	a, b *expr
	n    uint64 // the constant, the register's number, the load's size, or the unknown's identity
}

type operator uint8

const (
	opUnknown operator = iota
	opConstant
	opRegister
	opBias // what the loader added to the addresses in the file
	opLoad
	opAdd
	opSub
	opMul
	opMulHigh
	opAnd
	opOr
	opXor
	opShiftLeft
	opShiftRight
	opShiftSigned
	opRotateLeft
)

// unknown is the result of an instruction that is not modelled.
var unknown = &expr{}

func constant[T int | int64 | uint32 | uint64](n T) *expr { return &expr{op: opConstant, n: uint64(n)} }
func register(number int) *expr                           { return &expr{op: opRegister, n: uint64(number)} }
func load(address *expr, size int) *expr                  { return &expr{op: opLoad, a: address, n: uint64(size)} }
func apply(op operator, a, b *expr) *expr                 { return &expr{op: op, a: a, b: b} }

// linked returns where an address of the file is in the process.
func linked(address uint64) *expr { return apply(opAdd, &expr{op: opBias}, constant(address)) }

func plus(e *expr, n int64) *expr {
	if n == 0 {
		return e
	}
	return apply(opAdd, e, constant(n))
}

func shiftLeft(e *expr, by int) *expr {
	if by == 0 {
		return e
	}
	return apply(opShiftLeft, e, constant(by))
}

// zeroExtend keeps the low bits of e.
func zeroExtend(e *expr, width int) *expr {
	if width >= 64 {
		return e
	}
	return apply(opAnd, e, constant(uint64(1)<<width-1))
}

// signExtend reads the low bits of e as a signed number.
func signExtend(e *expr, width int) *expr {
	if width >= 64 {
		return e
	}
	return apply(opShiftSigned, shiftLeft(e, 64-width), constant(64-width))
}

// dependsOn reports whether e reads the register that a result is for.
func (e *expr) dependsOn(r result) bool {
	return e != nil && (e.op == opRegister && int(e.n) == r.register || e.a.dependsOn(r) || e.b.dependsOn(r))
}

// size counts the nodes of the tree, and stops counting at a limit.
func (e *expr) size(limit int) int {
	if e == nil || limit <= 0 {
		return 0
	}
	n := 1 + e.a.size(limit-1)
	return n + e.b.size(limit-n)
}

// evaluate computes e for a thread. It fails if memory can't be read.
func (e *expr) evaluate(t *Thread) (uint64, bool) {
	switch e.op {
	case opUnknown:
		return 0, false
	case opConstant:
		return e.n, true
	case opRegister:
		return t.Registers[e.n], true
	case opBias:
		return t.Bias, true
	}
	a, ok := e.a.evaluate(t)
	if !ok {
		return 0, false
	}
	if e.op == opLoad {
		return t.Memory.Load(a, int(e.n))
	}
	b, ok := e.b.evaluate(t)
	return e.op.of(a, b), ok
}

func (op operator) of(a, b uint64) uint64 {
	switch op {
	case opAdd:
		return a + b
	case opSub:
		return a - b
	case opMul:
		return a * b
	case opMulHigh:
		high, _ := bits.Mul64(a, b)
		return high
	case opAnd:
		return a & b
	case opOr:
		return a | b
	case opXor:
		return a ^ b
	case opShiftLeft:
		return a << b
	case opShiftRight:
		return a >> b
	case opShiftSigned:
		return uint64(int64(a) >> b)
	default:
		return bits.RotateLeft64(a, int(b%64))
	}
}
