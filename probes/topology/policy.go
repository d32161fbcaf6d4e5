package topology

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// maxNodes is the most that Linux can be built for.
const maxNodes = 1024

// Policy is a memory policy as the system calls take it.
type Policy struct {
	mode int32
	mask [maxNodes / 64]uint64
}

// maskBits has one to spare because the kernel drops the last bit (mm/mempolicy.c, get_nodes).
const maskBits = maxNodes + 1

// PolicyFor returns the policy that puts memory on some nodes, and whether it has to be set.
// On a host with one node it must not be, as many containers and small kernels refuse the system calls.
func PolicyFor(nodes []int) (Policy, bool) {
	p := Policy{mode: unix.MPOL_BIND}
	if len(nodes) > 1 {
		p.mode = unix.MPOL_INTERLEAVE
	}
	for _, node := range nodes {
		p.mask[node/64] |= 1 << (node % 64)
	}
	return p, len(nodes) > 0 && len(sysfs.Host.List(sysfs.Nodes+"/online")) > 1
}

// Get reads the calling thread's policy.
func (p *Policy) Get() error {
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY,
		uintptr(unsafe.Pointer(&p.mode)), uintptr(unsafe.Pointer(&p.mask)), maskBits, 0, 0, 0)
	return policyError(errno)
}

// Set makes p the calling thread's policy.
func (p *Policy) Set() error {
	_, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, uintptr(p.mode), uintptr(unsafe.Pointer(&p.mask)), maskBits)
	return policyError(errno)
}

// Apply makes p the policy of some memory.
func (p *Policy) Apply(memory []byte) error {
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
		uintptr(p.mode), uintptr(unsafe.Pointer(&p.mask)), maskBits, 0)
	return policyError(errno)
}

func policyError(errno unix.Errno) error {
	switch errno {
	case 0:
		return nil
	case unix.EPERM, unix.ENOSYS:
		return Unavailablef("a sandbox forbids memory policies: give the container CAP_SYS_NICE, or run on the host")
	}
	return fmt.Errorf("set a memory policy: %w", errno)
}
