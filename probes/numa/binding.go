package numa

import (
	"errors"
	"os/exec"
	"runtime"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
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
	// Note is a warning, if the nodes may not be what the user meant.
	Note string `json:"note,omitempty"`
}

// PinThread locks the calling goroutine to its thread for good, and pins that thread to b.CPU.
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
	if want, ok := topology.PolicyFor(b.Nodes); ok {
		var before topology.Policy
		if err := before.Get(); err != nil {
			return err
		}
		if err := want.Set(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, before.Set()) }()
	}
	return cmd.Start()
}
