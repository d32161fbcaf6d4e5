package agent

import (
	"errors"
	"sync"
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/agent/internal/spaces"
	"github.com/cacheprof/cacheprof/agent/internal/stacks"
	"github.com/cacheprof/cacheprof/agent/internal/unwind"
	"github.com/cacheprof/cacheprof/bpf"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// How long a sample may wait in the ring. One with a data address must be read while its page is there.
const (
	usualPatience = 250 * time.Millisecond
	shortPatience = 4 * time.Millisecond
)

// A collector unwinds samples as they arrive, and adds them up in a table.
type collector struct {
	ring     *bpf.Ring
	samplers []*sampler
	running  sync.WaitGroup
	err      error // of the goroutine that runs

	mu          sync.Mutex // guards what follows, and the samplers' sums
	spaces      *spaces.Tracker
	table       *stacks.Table
	nodes       *nodeFinder
	governor    *governor // nil if the rate is not capped
	sites       map[bpf.Site]stacks.Row
	unwinder    unwind.Unwinder
	pcs         []uint64
	frames      []stacks.Frame
	userUnknown bool
}

// newCollector has no samplers yet.
func newCollector(capped bool) (*collector, error) {
	// The ring comes first, so that the kernel's BTF is being read while the rest is set up.
	ring, err := bpf.NewRing()
	if err != nil {
		return nil, host.ExplainBPF(err)
	}
	machine := topology.Read()
	tracker, err := spaces.NewTracker(machine.CPUs())
	if err != nil {
		ring.Close()
		return nil, err
	}
	c := &collector{ring: ring, spaces: tracker, table: stacks.NewTable(), sites: map[bpf.Site]stacks.Row{}}
	c.nodes = newNodeFinder(machine, c.table)
	if capped {
		c.governor = &governor{thinning: 1}
	}
	return c, nil
}

// start adds a sampler for each event, and reads the ring until finish.
func (c *collector) start(evs []events.Event, frequency int) error {
	patience := usualPatience
	for _, event := range evs {
		s, err := newSampler(c.ring, c.table, event, frequency)
		if err != nil {
			return host.ExplainBPF(err)
		}
		c.samplers = append(c.samplers, s)
		if event.HasAddress() && c.nodes.mustAsk() {
			patience = shortPatience
		}
	}
	c.running.Go(func() { c.run(patience) })
	return nil
}

func (c *collector) run(patience time.Duration) {
	for last := false; !last; {
		last = !c.ring.Wait(patience)
		began := spaces.Now()
		c.mu.Lock()
		c.ring.Drain(c)
		c.spaces.Advance(began) // every older sample has been read
		c.nodes.flush(last)
		c.mu.Unlock()
	}
}

// finish reads what is left in the ring. The collector's fields need no lock afterwards.
func (c *collector) finish() {
	c.ring.Interrupt()
	c.running.Wait()
}

// Sample is called by the ring.
func (c *collector) Sample(sample *bpf.Sample) {
	c.spaces.Advance(sample.Time)

	c.frames = c.table.AppendKernel(c.frames[:0], sample.Kernel)
	whole := !sample.UserUnknown
	c.userUnknown = c.userUnknown || sample.UserUnknown
	if sample.Regs != nil {
		whole = c.appendUserFrames(sample)
	}
	s := c.samplers[sample.Source]
	if !whole || len(c.frames) == 0 {
		c.frames = append(c.frames, stacks.Truncated)
		s.truncated++
	}
	c.nodes.add(s, sample, c.frames)

	if c.governor != nil && c.governor.observe(sample.Time) {
		for _, s := range c.samplers {
			c.err = errors.Join(c.err, s.program.Thin(c.governor.thinning))
		}
	}
}

func (c *collector) appendUserFrames(sample *bpf.Sample) (whole bool) {
	space := c.spaces.Space(sample.PID)
	state := unwind.Sample{Regs: sample.Regs, Stack: sample.Stack, Goroutine: sample.Goroutine}
	c.pcs, whole = c.unwinder.Unwind(c.pcs[:0], &state, func(address uint64) (unwind.Mapping, bool) {
		m := space.Find(address)
		if m == nil {
			return unwind.Mapping{}, false
		}
		return unwind.Mapping{File: m.Object.ELF, Start: m.Start, End: m.End, Offset: m.Offset}, true
	})
	// A precise event knows its instruction, while the registers are from a little later.
	if len(sample.Kernel) == 0 && len(c.pcs) > 0 && space.Find(sample.PC) != nil {
		c.pcs[0] = sample.PC
	}
	c.frames = c.table.AppendUser(c.frames, space, c.pcs)
	return whole
}

// CallSite is called by the ring.
func (c *collector) CallSite(header bpf.Header, site bpf.Site) {
	c.spaces.Advance(header.Time)
	c.sites[site] = c.row(header.PID, header.Comm, []uint64{site.Function, site.ReturnAddress})
}

// row returns the row of a leaf and the return addresses above it.
func (c *collector) row(pid int, comm [16]byte, pcs []uint64) stacks.Row {
	c.pcs = append(c.pcs[:0], pcs[0])
	for _, returnAddress := range pcs[1:] {
		c.pcs = append(c.pcs, returnAddress-1) // which is in the call instruction
	}
	c.frames = c.table.AppendUser(c.frames[:0], c.spaces.Space(pid), c.pcs)
	return c.table.Row(c.frames, stacks.Labels{PID: pid, Comm: comm, CPUNode: stacks.NoNode, MemNode: stacks.NoNode})
}

func (c *collector) add(pid int, types []ValueType, samples []Sample) {
	var comm [16]byte
	copy(comm[:], proctree.Stat(pid).Comm)

	c.mu.Lock()
	defer c.mu.Unlock()
	for i, t := range types {
		column := c.table.Column(t.Name, t.Unit)
		for _, sample := range samples {
			c.table.Add(c.row(pid, comm, sample.PCs), column, sample.Values[i])
		}
	}
}

func (c *collector) keep(pid int) spaces.Space {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spaces.Keep(pid)
}

func (c *collector) warnings() (warnings []string) {
	if c.spaces.Lost() {
		warnings = append(warnings, "processes started faster than they could be followed, so some frames may be [unknown] or misnamed")
	}
	if c.userUnknown {
		warnings = append(warnings, "this kernel has no BTF, so samples taken inside it lack their user callers")
	}
	return warnings
}

func (c *collector) close() {
	c.finish()
	c.ring.Close()
	for _, s := range c.samplers {
		s.close()
	}
	c.spaces.Close()
}
