package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/bpf"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/host"
)

// callCounts counts the calls of named functions into the collector's table.
type callCounts struct {
	names     []string
	collector *collector
	counter   *bpf.CallCounter
	column    int
	probed    []string // for the summary
}

func (c *callCounts) attach(ctx context.Context, target Target, scopes []counters.Scope) (err error) {
	filter, first := bpf.ByThread, c.counter == nil
	if scopes[0].Cgroup != nil {
		filter = bpf.ByCgroup
	} else if scopes[0].PID < 0 {
		filter = bpf.ByCPU
	}
	if first {
		if c.counter, err = c.collector.ring.NewCallCounter(filter); err != nil {
			return host.ExplainBPF(err)
		}
	}

	for _, scope := range scopes {
		switch filter {
		case bpf.ByThread:
			err = c.counter.Choose(scope.PID)
		case bpf.ByCPU:
			err = c.counter.Choose(scope.CPU)
		case bpf.ByCgroup:
			if err = c.counter.ChooseCgroup(scope.Cgroup); errors.Is(err, unix.EBADF) {
				err = errors.New("it needs a version 2 cgroup")
			}
		}
		if err != nil {
			return fmt.Errorf("cannot count calls in %s: %w", target, err)
		}
	}
	if first {
		return c.probe(ctx, target)
	}
	return nil
}

func (c *callCounts) probe(ctx context.Context, target Target) error {
	c.collector.mu.Lock()
	defer c.collector.mu.Unlock()
	c.column = c.collector.table.Column("calls", "count")
	functions, err := findAll(ctx, c.names, target, c.collector.spaces)
	if err != nil {
		return err
	}
	if len(functions) > maxProbes {
		return fmt.Errorf("the names match more than %d functions, which is the limit; give fuller names", maxProbes)
	}
	for _, f := range functions {
		if err := c.counter.Probe(f.object.OpenPath(), f.Offset); err != nil {
			return fmt.Errorf("cannot probe %s in %s: %w", f.Name, f.object.Path, host.ExplainBPF(err))
		}
		c.probed = append(c.probed, f.Name+" in "+f.object.Path)
	}
	return nil
}

const maxProbes = 256

// settle moves the kernel's counts into the table.
func (c *callCounts) settle() (summary string, warnings []string, err error) {
	var unannounced uint64
	lost, err := c.counter.Calls(func(site bpf.Site, count uint64) {
		if row, ok := c.collector.sites[site]; ok {
			c.collector.table.Add(row, c.column, int64(count))
		} else {
			unannounced += count
		}
	})
	if lost += unannounced; lost > 0 {
		c.collector.table.AddLost(c.column, int64(lost))
		warnings = []string{fmt.Sprintf("calls: there was no room for the sites of %d, which are under [lost]", lost)}
	}
	slices.Sort(c.probed)
	return "calls: kernel, exact, uprobes on " + strings.Join(c.probed, ", "), warnings, err
}

func (c *callCounts) close() {
	if c.counter != nil {
		c.counter.Close()
	}
}
