package access

import "debug/elf"

// registerCount bounds the numbers of general registers, which are their places in struct pt_regs.
const registerCount = 32

// An instruction is what the three machines' instructions have in common.
// Its expressions are of the registers as they were before it ran.
type instruction struct {
	pc     uint64
	length int

	operand operand // its address is nil if there is no access
	stored  *expr   // what a plain store writes, if that is known
	results []result

	flow   flow
	target uint64 // of a branch or a jump
	// taken reports whether a branch is taken with these registers. It is nil if they can't tell.
	taken func(registers []uint64) bool

	// fuses says that it retires together with a branch that follows it.
	fuses bool
	// repeats says that it is interrupted in its middle, so that the PC is still its own.
	repeats bool
	// source is the second address of a copy from memory to memory.
	source *expr
}

// An operand is the memory that an instruction uses.
type operand struct {
	address *expr
	size    int
	write   bool
}

// A result is a register's new value.
type result struct {
	register int
	value    *expr
}

// flow says which instruction runs next.
type flow uint8

const (
	flowNext   flow = iota
	flowBranch      // the target or the next
	flowJump        // the target
	flowCall        // the next, after code that is not in sight and may change any register
	flowLeave       // none that is known
)

func (i *instruction) end() uint64 { return i.pc + uint64(i.length) }

func (i *instruction) set(register int, value *expr) {
	i.results = append(i.results, result{register, value})
}

// A machine has two ways to read the instruction at the start of code, whose address is pc.
// With either, the length is 0 if it can't tell where the instruction ends.
type machine struct {
	decode func(code []byte, pc uint64) instruction
	// outline is quick, and gives only the length and the target of a branch or a jump.
	outline func(code []byte, pc uint64) (length int, target uint64)
}

var machines = map[elf.Machine]machine{
	elf.EM_X86_64:  {decodeAMD64, outlineAMD64},
	elf.EM_AARCH64: {decodeARM64, outlineARM64},
	elf.EM_PPC64:   {decodePPC64, outlinePPC64},
}
