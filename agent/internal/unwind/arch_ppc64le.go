package unwind

import (
	"debug/elf"

	"github.com/cacheprof/cacheprof/agent/internal/cfi"
)

// RegisterWords is how much of struct pt_regs a Sample needs.
const RegisterWords = 37

const (
	machine     = elf.EM_PPC64
	addressMask = 1<<64 - 1

	// DWARF register numbers.
	spRegister   = 1
	linkRegister = 65

	// _start clears the link register and jumps, so it has no frame of its own.
	nullReturnEndsStack = true

	// The vDSO describes the signal's frame in its call frame information.
	sigreturnCode = ""

	cgoSavedSP          = 32 // where in its frame Go's asmcgocall keeps the old stack pointer
	vdsoSavedSP         = 15 // the register in which Go keeps it while it calls the vDSO
	goInjectedFrameSize = 32

	// linkSlot is where, in its caller's frame, a function saves the link register.
	linkSlot = 16
)

func (t *thread) load(ptRegs []uint64) {
	const general, nip, link = 32, 32, 36
	copy(t.regs[:general], ptRegs)
	t.pc, t.regs[linkRegister] = ptRegs[nip], ptRegs[link]
}

// frameAddress takes a caller's frame from the back chain. The row may rely on
// r31, which a leaf saves below the stack pointer, where the copy doesn't reach.
func (t *thread) frameAddress(row *cfi.Row) (uint64, bool) {
	sp := t.regs[spRegister]
	if cfa, ok := row.CFA(&t.regs, t); t.interrupted || row.Signal || cfa == sp {
		return cfa, ok
	}
	return t.Word(sp)
}

func (t *thread) leaveSignal() outcome { return stuck }

// followChain uses the back chain, unless the function has made no frame.
func (t *thread) followChain() outcome {
	sp := t.regs[spRegister]
	callerSP, ok := t.Word(sp)
	saved, _ := t.Word(callerSP + linkSlot)
	if saved != t.regs[linkRegister] && t.linkIsLive() {
		return t.leaveFrameless()
	}
	// The chain ends with a null, in this frame or in an empty one above it.
	if next, more := t.Word(callerSP); ok && callerSP == 0 || more && next == 0 && saved == 0 {
		return outermost
	}
	if callerSP <= sp {
		return stuck
	}
	return t.returnVia(callerSP+linkSlot, callerSP)
}
