package host

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// CheckBPF says why this process cannot load a profiling program, or must not, as it could hang the host.
// Whatever profiles must call it first.
func CheckBPF() error {
	if problem := deadlock(sysfs.Host); problem != nil && !saidToBePatched() {
		return problem
	}
	if problem := perfevent.Lockdown(sysfs.Host); problem != nil {
		return problem
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type:         ebpf.PerfEvent,
		License:      "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return ExplainBPF(err)
	}
	return program.Close()
}

// ExplainBPF puts an error from loading or attaching BPF into plain words, if the
// host is its cause. Any other error, and nil, it returns as it is.
func ExplainBPF(err error) error {
	if problem := perfevent.ExplainBPF(sysfs.Host, err); err != nil && problem != nil {
		return problem
	}
	return err
}
