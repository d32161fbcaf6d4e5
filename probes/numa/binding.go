package numa

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Binding is a placement resolved on this host. The zero Binding binds nothing.
type Binding struct {
	Placement Placement `json:"placement"`
	// CPU is the one that local and remote are relative to; -1 if nothing is pinned.
	CPU int `json:"cpu"`
	// CPUs is where a command may run: the CPU asked for, or else all of its node.
	CPUs []int `json:"cpus,omitempty"`
	// Nodes is where memory goes, interleaved if they are several.
	Nodes []int `json:"nodes,omitempty"`
	// Note tells of a node that may not be what the user meant.
	Note string `json:"note,omitempty"`
}

// PinThread ties the calling goroutine to its thread for good, and that thread to b.CPU.
func (b Binding) PinThread() error {
	runtime.LockOSThread()
	if len(b.CPUs) == 0 {
		return nil
	}
	return sysfs.Pin(b.CPU)
}

// Start starts a command, which inherits the CPUs and the memory policy. It forks
// from the calling thread, which it leaves as it was.
func (b Binding) Start(cmd *exec.Cmd) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if len(b.CPUs) > 0 {
		before := sysfs.Affinity()
		if err := sysfs.Pin(b.CPUs...); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sysfs.Pin(before...)) }()
	}
	if want, ok := b.policy(); ok {
		var before policy
		if err := errors.Join(before.get(), want.set()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, before.set()) }()
	}
	return cmd.Start()
}

// maxNodes is the most that Linux can be built for.
const maxNodes = 1024

// policy is a memory policy as the system calls take it.
type policy struct {
	mode int32
	mask [maxNodes / 64]uint64
}

// maskBits has one to spare because the kernel drops the last bit (mm/mempolicy.c, get_nodes).
const maskBits = maxNodes + 1

// policy returns b's memory policy, unless it needs none. One node needs none, and
// that matters: many containers and small kernels refuse the calls.
func (b Binding) policy() (policy, bool) {
	p := policy{mode: unix.MPOL_BIND}
	if len(b.Nodes) > 1 {
		p.mode = unix.MPOL_INTERLEAVE
	}
	for _, node := range b.Nodes {
		p.mask[node/64] |= 1 << (node % 64)
	}
	return p, len(b.Nodes) > 0 && len(sysfs.Host.List(nodeDir+"/online")) > 1
}

func (p *policy) get() error {
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&p.mode)), uintptr(unsafe.Pointer(&p.mask)), maskBits, 0, 0, 0)
	return policyError(errno)
}

func (p *policy) set() error {
	_, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, uintptr(p.mode), uintptr(unsafe.Pointer(&p.mask)), maskBits)
	return policyError(errno)
}

func (p *policy) apply(memory []byte) error {
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
		uintptr(p.mode), uintptr(unsafe.Pointer(&p.mask)), maskBits, 0)
	return policyError(errno)
}

func policyError(errno unix.Errno) error {
	switch errno {
	case 0:
		return nil
	case unix.EPERM, unix.ENOSYS:
		return unavailablef("a sandbox forbids memory policies: give the container CAP_SYS_NICE, or run on the host")
	}
	return fmt.Errorf("set a memory policy: %w", errno)
}
