package unwind

import (
	"bytes"
	"debug/elf"

	"github.com/cacheprof/cacheprof/agent/internal/cfi"
	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// maxEntrySize is how far from a file's entry point code without call frame
// information is taken to be the start of the process, as in the loader.
const maxEntrySize = 128

// plan is how to undo the frame at one instruction.
type plan struct {
	undo       func(*thread) outcome
	trampoline bool
	shortcut   cfi.Shortcut // does the same as undo, where it applies
}

var (
	chainPlan     = plan{undo: (*thread).followChain}
	framelessPlan = plan{undo: (*thread).leaveFrameless}
	signalPlan    = plan{undo: (*thread).leaveSignal, trampoline: true}
	outermostPlan = plan{undo: func(*thread) outcome { return outermost }}
)

func newPlan(at place) *plan {
	file := at.file
	addr, ok := file.Address(at.offset)
	if !ok || file.Machine != machine {
		return &chainPlan
	}
	if function, ok := file.Go().Lookup(addr); ok {
		if inSigreturn(file, addr) {
			return &signalPlan
		}
		return goPlan(function, addr)
	}
	row := file.FrameRow(addr)
	if p := archPlan(file, addr, row); p != nil {
		return p
	}
	switch {
	case row != nil && row.Outermost():
		return &outermostPlan
	case row != nil:
		p := &plan{trampoline: row.Signal, undo: func(t *thread) outcome { return t.followRow(row) }}
		if machine != elf.EM_PPC64 { // where the back chain overrules the row
			p.shortcut = row.Shortcut()
		}
		return p
	case inSigreturn(file, addr):
		return &signalPlan
	case file.InPLT(addr):
		return &framelessPlan
	case file.Entry != 0 && addr-file.Entry < maxEntrySize && !startsFunction(file, addr):
		return &outermostPlan
	}
	return &chainPlan
}

// startsFunction reports whether a function starts after the file's entry
// point, and no later than addr.
func startsFunction(file *elffile.File, addr uint64) bool {
	if s, ok := file.SymbolAt(addr); ok && s.Addr > file.Entry {
		return true
	}
	// An entry point that describes itself has ended by now.
	_, described := file.FunctionStart(file.Entry)
	return described
}

// inSigreturn reports whether addr is in, or is the byte before, the code to
// which a signal handler returns.
func inSigreturn(file *elffile.File, addr uint64) bool {
	size := uint64(len(sigreturnCode))
	return size > 0 && bytes.Contains(file.Bytes(addr-size+1, 2*size), []byte(sigreturnCode))
}

func (t *thread) followRow(row *cfi.Row) outcome {
	cfa, ok := t.frameAddress(row)
	if !ok {
		return stuck
	}
	if t.pc, ok = row.Step(cfa, spRegister, &t.regs, t); !ok {
		return stuck
	}
	t.spIsBound = false
	switch {
	case row.Signal:
		return interrupted
	case t.pc == 0 && nullReturnEndsStack:
		return outermost
	}
	return called
}
