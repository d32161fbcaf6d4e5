package selftest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// Cache is the latency of one level of cache.
type Cache struct {
	Level   string `json:"level"`
	Latency Figure `json:"latency"`
}

// Route is the speed at which one node's CPUs read one node's memory.
type Route struct {
	From      int    `json:"from"`
	To        int    `json:"to"`
	Latency   Figure `json:"latency"`   // of a load that waits for the one before
	Bandwidth Figure `json:"bandwidth"` // of one thread that reads in order
}

// fastest returns the least of a few times in nanoseconds: noise only ever adds.
func fastest(prepare, do func()) float64 {
	times := make([]float64, 4)
	for i := range times {
		prepare()
		times[i] = float64(host.CPUTime(do))
	}
	return slices.Min(times)
}

func (w workloads) measureCaches() []Cache {
	caches := make([]Cache, len(w.levels))
	for i, l := range w.levels {
		var ns float64
		loads, err := w.cached(l.name).run(func(do func()) { ns = fastest(func() {}, do) })
		caches[i] = Cache{Level: l.name, Latency: measured(ns/loads, "ns")}
		if err != nil {
			caches[i].Latency = unavailable(err)
		}
	}
	return caches
}

// bytesPerRoute divides 1 GiB among all pairs of nodes, in whole huge pages, so that a host with
// many nodes takes no longer. The memory is flushed, and so need not be larger than the caches.
func bytesPerRoute(nodes int) int64 {
	const hugePage = 2 << 20
	pages := (1 << 30) / hugePage / (nodes * nodes)
	return int64(min(max(pages, 1), 32)) * hugePage
}

// measureRoutes covers every node on which this process may run, and every node with memory.
func measureRoutes(ctx context.Context) ([]Route, error) {
	layout := topology.Read()
	bytes := bytesPerRoute(len(layout.Nodes))
	var routes []Route
	for _, from := range layout.Nodes {
		cpus := layout.UsableCPUs(from)
		for _, to := range layout.Nodes {
			if ctx.Err() != nil {
				return routes, context.Cause(ctx)
			}
			if len(cpus) == 0 || to.Memory == 0 {
				continue
			}
			route := Route{From: from.ID, To: to.ID}
			if err := route.measure(cpus[0], bytes); err != nil {
				route.Latency, route.Bandwidth = unavailable(err), unavailable(err)
			}
			routes = append(routes, route)
		}
	}
	return routes, nil
}

func (r *Route) measure(cpu int, bytes int64) error {
	b, err := numa.Resolve(numa.OnNode(r.To), cpu)
	if err != nil {
		return err
	}
	if err := b.PinThread(); err != nil {
		return err
	}
	region, err := mem.Alloc(b, bytes)
	if err != nil {
		return err
	}
	defer region.Close()
	memory := region.Bytes
	chain := mem.NewChain(memory, mem.Apart)
	pages, err := region.Pages()
	if err := cmp.Or(err, b.Check(pages)); err != nil {
		return err
	}

	lap := fastest(func() { mem.Flush(memory, mem.Apart) }, func() { chain.Chase(chain.Links) })
	read := fastest(func() { mem.Flush(memory, mem.Line) }, func() { mem.Stream(memory) })
	r.Latency = measured(lap/float64(chain.Links), "ns")
	r.Bandwidth = measured(float64(bytes)/read, "GB/s")
	return nil
}

// latencyRatio compares the routes that "remote" and "local" take from a CPU.
func latencyRatio(routes []Route, cpu int) Figure {
	from := topology.Read().NodeOfCPU(cpu)
	var latency [2]float64
	for i, p := range []numa.Placement{numa.Remote, numa.Local} {
		b, err := numa.Resolve(p, cpu)
		if err != nil {
			return unavailable(err)
		}
		at := slices.IndexFunc(routes, func(r Route) bool { return r.From == from && r.To == b.Nodes[0] })
		if at < 0 || routes[at].Latency.Value == 0 {
			return unavailable(errors.New("the " + p.String() + " latency was not measured"))
		}
		latency[i] = routes[at].Latency.Value
	}
	return measured(latency[0]/latency[1], "")
}
