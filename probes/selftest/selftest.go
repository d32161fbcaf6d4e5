// Package selftest checks this host's counters and placements against work whose
// answer is known, and measures its memory.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// Report is what a self-test found.
type Report struct {
	Checks []host.Check `json:"checks"`
	Caches []Cache      `json:"caches,omitempty"`
	Routes []Route      `json:"memory"`
	// LatencyRatio is remote latency over local, for the lab's projections.
	LatencyRatio Figure `json:"latency_ratio"`
}

// Failed reports whether any check failed.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c host.Check) bool { return c.Status == host.Fail })
}

// Figure is a measurement by the kernel's clock, or the reason why there is none.
type Figure struct {
	Source string  `json:"source"`
	Unit   string  `json:"unit,omitempty"`
	Value  float64 `json:"value,omitempty"`
	Reason string  `json:"reason,omitempty"`
}

func measured(value float64, unit string) Figure {
	return Figure{Source: "kernel", Unit: unit, Value: value}
}

func unavailable(reason error) Figure { return Figure{Source: "unavailable", Reason: reason.Error()} }

// Run tests the events on one CPU, which it chooses if cpu is -1. If the context
// ends first, it returns the findings so far with the error.
func Run(ctx context.Context, cpu int, record host.Recorder) (report Report, err error) {
	report.LatencyRatio = unavailable(errors.New("the test was cut short"))
	// The work pins its thread. On a goroutine of its own, that thread ends with it,
	// and no other code inherits the pin.
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = report.fill(ctx, cpu, record)
	}()
	<-done
	return report, err
}

func (r *Report) fill(ctx context.Context, cpu int, record host.Recorder) error {
	if cpu == -1 {
		local, err := numa.Resolve(numa.Local, cpu)
		if err != nil {
			return err
		}
		cpu = local.CPU
	}
	home, err := numa.Resolve(numa.Default, cpu)
	if err != nil {
		return err
	}
	if err := home.PinThread(); err != nil {
		return err
	}

	w := newWorkloads(cpu, host.Describe().Caches)
	clocksAndFaults, err := events.Parse("task-clock,cpu-clock,page-faults")
	if err != nil {
		return err
	}
	for _, e := range append(clocksAndFaults, events.Portable()...) {
		check := checkEvent(e, w.expectations(e.Name), record)
		if ctx.Err() != nil {
			return context.Cause(ctx) // An interrupted recording says nothing about the event.
		}
		r.Checks = append(r.Checks, check)
	}
	r.Checks = append(r.Checks, checkMemoryWait())
	for _, p := range []numa.Placement{numa.Local, numa.Remote, numa.Interleave} {
		r.Checks = append(r.Checks, checkPlacement(p, cpu))
	}

	r.Caches = w.measureCaches()
	r.Routes, err = measureRoutes(ctx)
	r.LatencyRatio = latencyRatio(r.Routes, cpu)
	return err
}

func checkPlacement(p numa.Placement, cpu int) host.Check {
	id := "placement-" + p.String()
	b, err := numa.Resolve(p, cpu)
	if err != nil {
		return host.Check{ID: id, Status: host.Skip, Detail: err.Error()}
	}
	region, err := mem.Alloc(b, int64(len(b.Nodes))*16<<20)
	if err != nil {
		return host.Check{ID: id, Status: host.Skip, Detail: err.Error()}
	}
	defer region.Close()
	touch(region.Bytes)

	pages, err := region.Pages()
	if err == nil {
		err = b.Check(pages)
	}
	if err != nil {
		return host.Check{ID: id, Status: host.Fail, Detail: err.Error(), Fix: "see numastat -m for each node's free memory"}
	}
	if warnings := b.Warnings(pages); len(warnings) > 0 {
		return host.Check{ID: id, Status: host.Warn, Detail: warnings[0], Fix: "see cacheprof doctor"}
	}
	var found []string
	for _, node := range b.Nodes {
		found = append(found, fmt.Sprintf("%d pages on node %d", pages.ByNode[node], node))
	}
	return host.Check{ID: id, Status: host.OK, Detail: strings.Join(found, ", ")}
}

func touch(memory []byte) {
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
}
