package cfi

// Registers holds a frame's registers by DWARF number.
type Registers [Columns]uint64

// Memory reads 64-bit words of the unwound thread.
type Memory interface {
	Word(addr uint64) (uint64, bool)
}

// CFA returns the canonical frame address, which is the caller's stack pointer.
func (r *Row) CFA(regs *Registers, mem Memory) (uint64, bool) {
	return r.value(r.cfa, 0, regs, mem)
}

// Step turns regs into the caller's, of which sp is the stack pointer, and
// returns the return address.
func (r *Row) Step(cfa uint64, sp int, regs *Registers, mem Memory) (returnAddress uint64, ok bool) {
	if r.readsRegisters {
		return r.stepFromCopy(cfa, sp, regs, mem)
	}
	return r.step(cfa, sp, regs, regs, mem)
}

// stepFromCopy lets every rule see the registers as they were. Few rows need it, and it is slow.
func (r *Row) stepFromCopy(cfa uint64, sp int, regs *Registers, mem Memory) (uint64, bool) {
	before := *regs
	return r.step(cfa, sp, &before, regs, mem)
}

func (r *Row) step(cfa uint64, sp int, before, regs *Registers, mem Memory) (uint64, bool) {
	regs[sp] = cfa
	for _, s := range r.saved {
		// An epilogue pops registers without saying so. Their slots are then
		// below the stack pointer, and they hold the caller's values again.
		if value, ok := r.value(s, cfa, before, mem); ok {
			regs[s.column] = value
		} else if s.column == r.returnColumn {
			return 0, false
		}
	}
	return regs[r.returnColumn], true
}

func (r *Row) value(s rule, cfa uint64, regs *Registers, mem Memory) (uint64, bool) {
	switch s.how {
	case atOffset:
		return mem.Word(cfa + uint64(s.operand))
	case isOffset:
		return cfa + uint64(s.operand), true
	case inRegister:
		if s.register < Columns {
			return regs[s.register] + uint64(s.operand), true
		}
	case atExpression, isExpression:
		c := cursor{data: r.table.data}
		c.skip(uint64(s.operand))
		v, ok := evaluate(c.block(c.uleb()), cfa, regs, mem)
		if ok && s.how == atExpression {
			return mem.Word(v)
		}
		return v, ok
	}
	return 0, false
}
