package agent

import (
	"github.com/cacheprof/cacheprof/agent/internal/access"
	"github.com/cacheprof/cacheprof/agent/internal/spaces"
	"github.com/cacheprof/cacheprof/bpf"
)

// datum describes an address that a sample's thread used, whichever event gave it.
// The name is empty if nothing is mapped there.
func (c *collector) datum(sample *bpf.Sample, address uint64) spaces.Datum {
	if address == 0 || int64(address) < 0 || sample.PID == 0 {
		return spaces.Datum{}
	}
	d, _ := c.spaces.Datum(sample.PID, address)
	// To the kernel, only the main thread's stack differs from other memory without a name.
	base, stack := sample.StackWithRedZone()
	if (d.Name == spaces.Anon || d.Name == spaces.Stack) && address-base < uint64(len(stack)) {
		d.Name, d.Size = spaces.Stack, min(d.Size, uint64(len(stack)))
	}
	if l := c.labelers.of(sample); l != nil && d.Backing != (spaces.Inode{}) {
		if name, start, size := l.Data(address); name != "" {
			d.Name, d.Offset, d.Size = name, address-start, size
		}
	}
	return d
}

// findAccess returns the access at which a timer found a thread. Its size is 0 if there is none.
func (c *collector) findAccess(sample *bpf.Sample) access.Access {
	if sample.InKernel() || sample.Regs == nil {
		return access.Access{}
	}
	found, decoded := c.accesses.find(sample)
	c.interval.waits.inUser += sample.Weight
	if decoded {
		c.interval.waits.decoded += sample.Weight
	}
	return found
}

// addAccess labels a timer's sample with its access, and passes it on.
func (c *collector) addAccess(sample *bpf.Sample, s stackSample, a access.Access) {
	d := c.datum(sample, a.Address)
	// Nothing tells which side of a copy stalled. It is more often the one in the larger object.
	if source := c.datum(sample, a.Source); source.Size > d.Size {
		d, a.Address, a.Write = source, a.Source, false
	}
	s.access = c.interval.waits.describe(sample, a, d)
	s.labels.Data, s.labels.Access = d.Name, "read"
	if a.Write {
		s.labels.Access = "write"
	}
	if d.Name == "" {
		c.interval.add(s)
	} else {
		c.nodes.add(c.interval, s, a.Address)
	}
}
