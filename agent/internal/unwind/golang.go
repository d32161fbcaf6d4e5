package unwind

import (
	"debug/elf"

	"github.com/cacheprof/cacheprof/agent/internal/gotab"
)

// maxRealignment is more than the runtime ever moves the stack pointer to
// align it for C, when it stays on the same stack.
const maxRealignment = 128

// goPlan follows runtime/traceback.go, and also crosses from a system stack
// back to the goroutine that it serves.
func goPlan(f gotab.Func, addr uint64) *plan {
	name, flags := f.Name(), f.Flags()
	switch {
	case name == "runtime.sigtramp":
		// The runtime's tracebacks stop here, but a signal's frame lies above.
	case flags&gotab.TopFrame != 0:
		return &outermostPlan
	case name == "runtime.mcall", name == "runtime.morestack", name == "gogo":
		// These hand the thread to the scheduler, which never returns to them.
		return &outermostPlan
	}
	size, ok := f.FrameSize(addr)
	if !ok {
		return &chainPlan
	}
	switchBack := func(*thread) {}
	if flags&gotab.WritesSP != 0 && size > 0 {
		switch name {
		case "runtime.systemstack":
			switchBack = (*thread).leaveSystemStack
		case "runtime.asmcgocall":
			switchBack = (*thread).leaveC
		case "runtime.nanotime1", "runtime.walltime", "time.now", "runtime.vgetrandom1":
			switchBack = (*thread).leaveVDSO
			if machine == elf.EM_PPC64 {
				// This assembler adds what is reserved on the other stack to the frame's size.
				_, size, _ = f.FrameStart()
			}
		}
	}
	// A signal handler makes it look as if the interrupted code had called these.
	injected := name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.sigpanic0"
	return &plan{undo: func(t *thread) outcome {
		switchBack(t)
		t.spIsBound = false
		if result := t.leaveGo(size); result != called || !injected {
			return result
		}
		return t.leaveInjectedCall()
	}}
}

func (t *thread) leaveSystemStack() {
	if t.goroutine.holds(t.goroutineSP) && !t.goroutine.holds(t.regs[spRegister]) {
		t.regs[spRegister] = t.goroutineSP
	}
}

func (t *thread) leaveC() {
	// If it was on a system stack already, asmcgocall saved its stack pointer there.
	sp := t.regs[spRegister]
	if saved, _ := t.Word(sp + cgoSavedSP); saved-sp < maxRealignment && !t.goroutine.holds(sp) {
		t.regs[spRegister] = saved
		return
	}
	t.leaveSystemStack()
}

func (t *thread) leaveVDSO() {
	if saved := t.regs[vdsoSavedSP]; t.goroutine.holds(saved) || saved-t.regs[spRegister] < maxRealignment {
		t.regs[spRegister] = saved
	}
}
