package bpf

import (
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// A Site is a place from which one program in one process calls a function.
type Site struct {
	// Image differs for each process, and after each exec.
	Image                   uint64
	Function, ReturnAddress uint64
}

func (s countSite) decode() Site { return Site{s.Image, s.Function, s.ReturnAddress} }

// A CallCounter counts a target's calls by site, and announces each site on the rings at its first
// call. It never counts this process.
type CallCounter struct {
	objects countObjects
	links   links
}

// NewCallCounter loads a counter that is disabled and has no probes yet.
func (t *Target) NewCallCounter() (*CallCounter, error) {
	spec, err := loadCount()
	if err != nil {
		return nil, err
	}
	c := new(CallCounter)
	if err := t.loader.load(spec, map[string]any{"agent_pid": uint32(os.Getpid())}, &c.objects); err != nil {
		return nil, err
	}
	err = c.links.attachTracepoints(map[string]*ebpf.Program{
		"sched_process_exec": c.objects.OnExec,
		"sched_process_exit": c.objects.OnExit,
	})
	if err == nil {
		err = checkDescriptors() // for the probes, and the files that they go in
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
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
	c.links.close()
	c.objects.Close()
}
