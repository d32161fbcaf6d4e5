package selftest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// work is something to do that has a known number of units, such as loads or instructions.
type work struct {
	unit string // completes "1.00 per ..."
	// run prepares the work, has measure do it, and returns its size in units.
	run func(measure measurer) (units float64, err error)
}

// A measurer calls do once, and counts or times it.
type measurer func(do func())

// workloads makes work for one CPU, sized to fit its caches.
type workloads struct {
	cpu    int
	levels []level
}

// level is a size of memory that fits one cache, and not the one before.
type level struct {
	name  string
	bytes int64
}

func newWorkloads(cpu int, caches []int64) workloads {
	// Any L1 holds this much, so it serves where the kernel gives no sizes.
	w := workloads{cpu: cpu, levels: []level{{"L1", 16 << 10}}}
	for i := 1; i < min(len(caches), 3); i++ {
		if bytes := min(4*caches[i-1], caches[i]/2); bytes >= 2*caches[i-1] {
			w.levels = append(w.levels, level{fmt.Sprintf("L%d", i+1), bytes})
		}
	}
	return w
}

// regionWork is like a work's run function, but is given untouched memory.
type regionWork func(r *mem.Region, measure measurer) (units int, err error)

// inMemory makes work that gets new memory for each run.
func (w workloads) inMemory(unit string, p numa.Placement, bytes int64, run regionWork) work {
	return work{unit, func(measure measurer) (float64, error) {
		binding, err := numa.Resolve(p, w.cpu)
		if err != nil {
			return 0, err
		}
		region, err := mem.Alloc(binding, bytes)
		if err != nil {
			return 0, err
		}
		defer region.Close()
		units, err := run(region, measure)
		return float64(units), err
	}}
}

const turns = 10_000_000

var loop = work{"instruction of a loop", func(measure measurer) (float64, error) {
	measure(func() { mem.Loop(turns) })
	return turns * mem.LoopInstructions, nil
}}

var spin = work{"ns of CPU time", func(measure measurer) (ns float64, _ error) {
	measure(func() { ns = float64(host.CPUTime(func() { mem.Loop(turns) })) })
	return ns, nil
}}

func (w workloads) faults() work {
	const pages = 1024
	run := func(r *mem.Region, measure measurer) (int, error) {
		err := r.SmallPages()
		measure(func() { touch(r.Bytes) })
		return pages, err
	}
	return w.inMemory("page first written", numa.Default, int64(pages*os.Getpagesize()), run)
}

// errNoSuchCache says that the kernel tells of no cache of that level, or of one too small to single out.
var errNoSuchCache = errors.New("no cache of that level is known")

// cached chases pointers that fit one level of cache.
func (w workloads) cached(name string) work {
	const loads = 1 << 20
	unit := "load from " + name
	for _, l := range w.levels {
		if l.name == name {
			return w.inMemory(unit, numa.Default, l.bytes, func(r *mem.Region, measure measurer) (int, error) {
				chain := mem.NewChain(r.Bytes, mem.Line)
				chain.Chase(2 * chain.Links)
				measure(func() { chain.Chase(loads) })
				return loads, nil
			})
		}
	}
	return work{unit, func(measurer) (float64, error) { return 0, errNoSuchCache }}
}

const flushedBytes = 32 << 20

// flushed does something to each link of a chain that is in no cache.
func (w workloads) flushed(unit string, p numa.Placement, do func(mem.Chain)) work {
	return w.inMemory(unit, p, flushedBytes, func(r *mem.Region, measure measurer) (int, error) {
		chain := mem.NewChain(r.Bytes, mem.Apart)
		mem.Flush(r.Bytes, mem.Apart)
		measure(func() { do(chain) })
		return chain.Links, nil
	})
}

func (w workloads) dram(p numa.Placement) work {
	return w.flushed(fmt.Sprintf("load from %s DRAM", p), p, func(c mem.Chain) { c.Chase(c.Links) })
}

func (w workloads) prefetch() work { return w.flushed("prefetch", numa.Default, mem.Chain.Prefetch) }

func (w workloads) stores() work { return w.flushed("store to DRAM", numa.Default, mem.Chain.Store) }

func (w workloads) stream() work {
	run := func(r *mem.Region, measure measurer) (int, error) {
		touch(r.Bytes)
		mem.Flush(r.Bytes, mem.Line)
		measure(func() { mem.Stream(r.Bytes) })
		return flushedBytes / mem.Line, nil
	}
	return w.inMemory("line read in order", numa.Default, flushedBytes, run)
}

// coldPages loads once from each of many pages that are in no TLB.
func (w workloads) coldPages() work {
	run := func(r *mem.Region, measure measurer) (int, error) {
		err := r.SmallPages()
		// One TLB entry may cover several neighbours. A change of protection empties the TLB.
		chain := mem.NewChain(r.Bytes, 8*os.Getpagesize())
		err = errors.Join(err, unix.Mprotect(r.Bytes, unix.PROT_READ))
		measure(func() { chain.Chase(chain.Links) })
		return chain.Links, err
	}
	return w.inMemory("load from a cold page", numa.Default, 128<<20, run)
}
