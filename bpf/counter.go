package bpf

import (
	"fmt"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// A Filter is the way in which a CallCounter tells its target from other processes.
type Filter uint32

// The values of enum filter.
const (
	// ByThread counts the chosen threads, and every thread and process that comes of them.
	ByThread Filter = iota
	// ByCgroup counts one version 2 cgroup, and those below it.
	ByCgroup
	// ByCPU counts whatever runs on the chosen CPUs.
	ByCPU
)

// A Site is a place from which one program in one process calls a function.
type Site struct {
	// Image differs for each process, and after each exec.
	Image                   uint64
	Function, ReturnAddress uint64
}

func (s countSite) decode() Site { return Site{s.Image, s.Function, s.ReturnAddress} }

// A CallCounter counts calls by site, and announces each site on the ring at its first call.
// It never counts this process.
type CallCounter struct {
	objects countObjects
	links   []link.Link
}

// NewCallCounter loads a counter that is disabled and has neither a target nor probes yet.
func (r *Ring) NewCallCounter(filter Filter) (*CallCounter, error) {
	spec, err := loadCount()
	if err != nil {
		return nil, err
	}
	c := new(CallCounter)
	constants := map[string]any{"filter": uint32(filter), "agent_pid": uint32(os.Getpid())}
	if err := r.load(spec, constants, &c.objects); err != nil {
		return nil, err
	}
	for name, program := range map[string]*ebpf.Program{
		"sched_process_fork": c.objects.OnFork,
		"sched_process_exec": c.objects.OnExec,
		"sched_process_exit": c.objects.OnExit,
	} {
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: name, Program: program})
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("attach to %s: %w", name, err)
		}
		c.links = append(c.links, attached)
	}
	if err := checkDescriptors(); err != nil { // for the probes, and the files that they go in
		c.Close()
		return nil, err
	}
	return c, nil
}

// Choose adds a thread ID or a CPU to the target.
func (c *CallCounter) Choose(id int) error {
	return c.objects.Chosen.Put(uint32(id), true)
}

// ChooseCgroup makes a cgroup's folder the target.
func (c *CallCounter) ChooseCgroup(cgroup *os.File) error {
	return c.objects.Cgroup.Put(uint32(0), uint32(cgroup.Fd()))
}

// Probe counts the function at an offset in a file. The return address must still be where the
// call left it.
func (c *CallCounter) Probe(path string, offset uint64) error {
	executable, err := link.OpenExecutable(path)
	if err != nil {
		return err
	}
	probe, err := executable.Uprobe("", c.objects.OnCall, &link.UprobeOptions{Address: offset})
	if err != nil {
		return err
	}
	c.links = append(c.links, probe)
	return nil
}

// SetEnabled starts or stops counting.
func (c *CallCounter) SetEnabled(enabled bool) error {
	return c.objects.Enabled.Set(enabled)
}

// Calls passes on each site's count, and returns the number of calls whose site had no room.
func (c *CallCounter) Calls(each func(Site, uint64)) (lost uint64, err error) {
	var (
		site  countSite
		count uint64
	)
	entries := c.objects.Calls.Iterate()
	for entries.Next(&site, &count) {
		each(site.decode(), count)
	}
	if err := entries.Err(); err != nil {
		return 0, err
	}
	err = c.objects.LostCalls.Get(&lost)
	return lost, err
}

// Close removes the probes.
func (c *CallCounter) Close() {
	// Each one waits for a grace period.
	var closing sync.WaitGroup
	for _, attached := range c.links {
		closing.Go(func() { attached.Close() })
	}
	closing.Wait()
	c.objects.Close()
}
