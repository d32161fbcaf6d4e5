package agent

import (
	"fmt"
	"syscall"
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
)

// coverage checks that a process's events followed all its descendants. The kernel silently takes
// them from one that executes a setuid, setgid or setcap program (begin_new_exec in fs/exec.c).
// A task-clock is lost in the same way, and so falls behind the scheduler's own account.
type coverage struct {
	clock  *counters.Set // always enabled; nil if the target is CPUs, whose events stay
	root   int
	before time.Duration // the CPU time that the target had at the start
}

func (c *coverage) start(target Target, scopes []counters.Scope) error {
	if !scopes[0].Inherit {
		return nil
	}
	clock, err := events.Parse("task-clock")
	if err != nil {
		return err
	}
	if c.clock, err = counters.Open(clock, scopes...); err != nil {
		return err
	}
	if err := c.clock.Enable(); err != nil {
		return err
	}
	c.root = target.processes()[0]
	c.before, _ = cpuTime(c.root)
	return nil
}

// missed says why the counts are incomplete, or returns "".
func (c *coverage) missed(target Target) string {
	if c.clock == nil {
		return ""
	}
	used, tolerance := c.used(target)
	reading, err := c.clock.Read()
	if err != nil {
		return ""
	}
	clock := reading.Counts()[0]
	if clock.Unavailable != "" || used-time.Duration(clock.Value) <= tolerance {
		return ""
	}
	return fmt.Sprintf("the counters followed only %.0f%% of the CPU time, since the kernel takes them from "+
		"a process that runs a setuid or setcap program; as root, name that program itself, or use stat --cgroup",
		100*clock.Value/float64(used))
}

// used returns the target's CPU time since the start, and how much of it a task-clock may miss anyway.
// That is the end of each exit, which frees memory and files, and a part of each context switch.
func (c *coverage) used(target Target) (used, tolerance time.Duration) {
	command, ok := target.(*command)
	if !ok || command.exitTime.Load() == nil {
		// Of running processes the kernel tells too little for a closer estimate.
		now, resolution := cpuTime(c.root)
		used = now - c.before
		return used, resolution + used*3/4
	}
	<-command.done
	state := command.cmd.ProcessState
	usage := state.SysUsage().(*syscall.Rusage)
	used = state.UserTime() + state.SystemTime() - command.execTime

	const perFault, perSwitch, floor = 5 * time.Microsecond, 20 * time.Microsecond, 10 * time.Millisecond
	tolerance = used/32 + state.SystemTime()/2
	tolerance += time.Duration(usage.Minflt)*perFault + time.Duration(usage.Nvcsw+usage.Nivcsw)*perSwitch
	return used, floor + min(tolerance, used*3/4)
}

// cpuTime returns that of a process and its descendants, and how much rounding may have cut off.
func cpuTime(root int) (total, resolution time.Duration) {
	for _, pid := range proctree.Of(root).Members() {
		total += proctree.Stat(pid).CPU
		resolution += 40 * time.Millisecond // four figures, each in hundredths of a second
	}
	return total, resolution
}

func (c *coverage) close() {
	if c.clock != nil {
		c.clock.Close()
		c.clock = nil
	}
}
