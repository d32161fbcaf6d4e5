package unwind

import (
	"strings"

	"github.com/cacheprof/cacheprof/agent/internal/cfi"
	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

const maxScanSize = 64 << 10

// archPlan reads a function's instructions where the back chain alone is
// ambiguous: it doesn't say whether the function has joined it yet, or saved
// the link register. The vDSO's entry points need that too, because before
// Linux 6.12 their call frame information leaves out the two frames they make.
func archPlan(file *elffile.File, addr uint64, row *cfi.Row) *plan {
	if row != nil && (row.Signal || file.Path != elffile.VDSOPath) {
		return nil
	}
	symbol, ok := file.SymbolAt(addr)
	if !ok || addr-symbol.Addr > maxScanSize || row != nil && !strings.HasPrefix(symbol.Name(), "__kernel_") {
		return nil
	}
	frame := scanPrologue(file.Bytes(symbol.Addr, addr-symbol.Addr))
	return &plan{undo: func(t *thread) outcome {
		if !frame.linkSaved && !t.interrupted {
			return t.followChain()
		}
		sp := t.regs[spRegister]
		for range frame.links {
			sp, _ = t.Word(sp)
		}
		if frame.linkSaved {
			return t.returnVia(sp+uint64(frame.linkOffset), sp)
		}
		t.regs[spRegister] = sp
		return t.leaveFrameless()
	}}
}
