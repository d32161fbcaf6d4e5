package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// A Target is what gets measured. Each can be used once.
type Target interface {
	fmt.Stringer

	// hold finds the target, or starts it stopped so that events can be opened before it runs.
	hold() error
	// release lets a held target run. It must be called on the thread that called hold.
	release() error
	// processes lists those that belong to the target now, the main one first.
	processes() []int
	// scopes says where events must be opened now.
	scopes() []counters.Scope
	// exited is closed when the target has exited. It is nil for one that never does.
	exited() <-chan struct{}
	// end frees what hold took, and ends a command that still runs. It must follow a successful hold.
	end() Outcome
}

// Process targets a running process, with its threads and its descendants, present and future.
func Process(pid int) Target {
	return &process{pid: pid, family: proctree.Of(pid), done: make(chan struct{})}
}

type process struct {
	pid    int
	family *proctree.Family
	pidfd  *os.File
	done   chan struct{}
}

func (p *process) String() string          { return fmt.Sprintf("process %d", p.pid) }
func (p *process) release() error          { return nil }
func (p *process) processes() []int        { return p.family.Members() }
func (p *process) exited() <-chan struct{} { return p.done }

func (p *process) hold() error {
	fd, err := unix.PidfdOpen(p.pid, unix.PIDFD_NONBLOCK)
	switch {
	case errors.Is(err, unix.ESRCH):
		return fmt.Errorf("there is no process %d", p.pid)
	case errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%d is not the ID of a process; for a thread, give the Tgid in /proc/%[1]d/status", p.pid)
	case err != nil:
		return fmt.Errorf("open process %d: %w", p.pid, err)
	}
	p.pidfd = os.NewFile(uintptr(fd), "pidfd")
	if proctree.Exited(uintptr(fd)) {
		p.pidfd.Close()
		return fmt.Errorf("process %d has already exited", p.pid)
	}
	go func() {
		// Read waits until the pidfd is readable, which means an exit. It fails once end closes the file.
		if conn, err := p.pidfd.SyscallConn(); err == nil && conn.Read(proctree.Exited) == nil {
			close(p.done)
		}
	}()
	return nil
}

func (p *process) scopes() []counters.Scope {
	var scopes []counters.Scope
	for _, pid := range p.processes() {
		for _, tid := range proctree.Threads(pid) {
			scopes = append(scopes, threadScope(tid))
		}
	}
	return scopes
}

func threadScope(tid int) counters.Scope {
	return counters.Scope{PID: tid, CPU: -1, Inherit: true}
}

func (p *process) end() Outcome {
	p.pidfd.Close()
	return Outcome{}
}

// Host targets everything that runs on any CPU, and the CPUs' idle time.
func Host() Target {
	return &cpus{name: "all CPUs", list: topology.Read().CPUs()}
}

// CPUs targets everything that runs on these CPUs, and their idle time.
func CPUs(list []int) Target {
	list = slices.Compact(slices.Sorted(slices.Values(list)))
	return &cpus{name: fmt.Sprint("CPUs ", list), list: list}
}

type cpus struct {
	name string
	list []int
}

func (c *cpus) String() string          { return c.name }
func (c *cpus) hold() error             { return nil }
func (c *cpus) release() error          { return nil }
func (c *cpus) processes() []int        { return proctree.All() }
func (c *cpus) exited() <-chan struct{} { return nil }
func (c *cpus) end() Outcome            { return Outcome{} }

func (c *cpus) scopes() []counters.Scope {
	var scopes []counters.Scope
	for _, cpu := range c.list {
		scopes = append(scopes, counters.Scope{PID: -1, CPU: cpu})
	}
	return scopes
}
