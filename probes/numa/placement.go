// Package numa places work on CPUs and memory on nodes, and reports where the
// kernel really put the pages.
//
// The kernel accepts many requests that it does not honour: an interleave over a
// node without memory, a policy for pages that are already in the page cache. So
// [Resolve] refuses what the host cannot give, and [Binding.Check] judges the outcome.
// Nothing here changes a host setting.
package numa

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// Placement says where memory goes, relative to the CPU that does the work.
// Besides the constants there is "node:N".
type Placement string

// The placements that need no node number.
const (
	Default    Placement = "default"    // wherever the kernel likes
	Local      Placement = "local"      // on the CPU's own node
	Remote     Placement = "remote"     // on the nearest node of another socket
	Interleave Placement = "interleave" // page by page over every node with memory
)

// OnNode is the placement "node:N".
func OnNode(id int) Placement { return Placement("node:" + strconv.Itoa(id)) }

// ParsePlacement reads a placement as a user types it.
func ParsePlacement(text string) (Placement, error) {
	p := Placement(strings.ToLower(strings.TrimSpace(text)))
	if id, ok := p.node(); ok {
		return OnNode(id), nil
	}
	if !slices.Contains([]Placement{Default, Local, Remote, Interleave}, p) {
		return "", fmt.Errorf("unknown placement %q: use local, remote, interleave, node:N or default", text)
	}
	return p, nil
}

func (p Placement) String() string { return string(p) }

func (p Placement) node() (int, bool) {
	digits, ok := strings.CutPrefix(string(p), "node:")
	id, err := strconv.ParseUint(digits, 10, 31)
	return int(id), ok && err == nil
}

// ErrUnavailable marks an error that says why this host cannot give a placement.
var ErrUnavailable = topology.ErrUnavailable

// Resolve turns a placement into CPUs and nodes of this host. With a cpu of -1 it
// chooses one, and the same one for every placement.
func Resolve(p Placement, cpu int) (Binding, error) { return resolver{topology.Read()}.resolve(p, cpu) }

// resolver chooses among the nodes of one host.
type resolver struct{ topology.Host }

func (t resolver) resolve(p Placement, cpu int) (Binding, error) {
	b := Binding{Placement: p, CPU: cpu, CPUs: []int{cpu}}
	if cpu == -1 {
		if p == Default {
			return Binding{Placement: p, CPU: -1}, nil
		}
		if b.CPUs = t.homeCPUs(); len(b.CPUs) == 0 {
			return Binding{}, topology.Unavailablef("cannot see this host's CPUs: mount /sys")
		}
		b.CPU = t.quietest(b.CPUs)
	}
	if err := t.CheckUsable(b.CPU); err != nil {
		return Binding{}, err
	}

	home, _ := t.Node(t.NodeOfCPU(b.CPU))
	nodes, err := t.nodesFor(p, home)
	if err != nil {
		return Binding{}, err
	}
	b.Nodes = nodeIDs(nodes)
	b.Note = t.note(p, home, nodes)
	return b, nil
}

// note returns a warning if the chosen nodes may not be what the user meant.
func (t resolver) note(p Placement, home topology.Node, nodes []topology.Node) string {
	cpuless := nodeIDs(slices.DeleteFunc(slices.Clone(nodes), func(n topology.Node) bool { return len(n.CPUs) > 0 }))
	switch {
	case p == Remote && len(cpuless) > 0:
		return fmt.Sprintf("remote is node %d, which has no CPUs: it may be expansion memory, not another socket's",
			cpuless[0])
	case p == Remote && nodes[0].Socket == home.Socket && !t.Tree.CPU().Virtual:
		return fmt.Sprintf("remote is node %d, which the firmware calls distant but puts on the same socket", nodes[0].ID)
	case p == Interleave && len(cpuless) > 0:
		return fmt.Sprintf("interleave takes in memory without CPUs, on %s: it may be expansion or device memory",
			topology.Name(cpuless))
	}
	return ""
}

// homeCPUs returns the usable CPUs of the first node that has some, preferring one with memory.
func (t resolver) homeCPUs() []int {
	for _, node := range slices.Concat(t.MemoryNodes(), t.Nodes) {
		if cpus := t.UsableCPUs(node); len(cpus) > 0 {
			return cpus
		}
	}
	return nil
}

// quietest returns the last of the CPUs, as the first takes the most interrupts,
// but passes over the efficiency cores that come last on hybrid parts.
func (t resolver) quietest(cpus []int) int {
	small := t.Tree.List(sysfs.Devices + "/cpu_atom/cpus")
	for _, cpu := range slices.Backward(cpus) {
		if !slices.Contains(small, cpu) {
			return cpu
		}
	}
	return cpus[len(cpus)-1]
}

func (t resolver) nodesFor(p Placement, home topology.Node) ([]topology.Node, error) {
	switch p {
	case Default:
		return nil, nil
	case Local:
		if err := t.CheckMemory(home); err != nil {
			return nil, fmt.Errorf("%w, so nothing is local to its CPUs: choose another --cpu, or node:N", err)
		}
		return []topology.Node{home}, nil
	case Remote:
		return t.remote(home)
	case Interleave:
		if nodes := t.MemoryNodes(); len(nodes) > 1 {
			return nodes, nil
		}
		return nil, t.whyOneNode()
	}
	id, ok := p.node()
	if !ok {
		return nil, fmt.Errorf("unknown placement %q", p)
	}
	node, ok := t.Node(id)
	if !ok {
		return nil, topology.Unavailablef("there is no node %d: this host has %s", id, topology.Name(nodeIDs(t.Nodes)))
	}
	return []topology.Node{node}, t.CheckMemory(node)
}

// socketDistance is the least distance that firmware gives to another socket.
// Sub-NUMA clusters of one socket are 11 to 16 apart.
const socketDistance = 20

func (t resolver) remote(home topology.Node) ([]topology.Node, error) {
	others := slices.DeleteFunc(t.MemoryNodes(), func(n topology.Node) bool { return n.ID == home.ID })
	if len(others) == 0 {
		return nil, t.whyOneNode()
	}
	// Hypervisors invent sockets or distances freely, so either sign will do, and both are best.
	const bothSigns, otherSocketOnly, farOnly, nearby = 0, 1, 2, 3
	rank := func(n topology.Node) int {
		otherSocket := len(n.CPUs) > 0 && n.Socket != home.Socket
		far := home.Distance[n.ID] >= socketDistance
		switch {
		case otherSocket && far:
			return bothSigns
		case otherSocket:
			return otherSocketOnly
		case far:
			return farOnly
		}
		return nearby
	}
	best := slices.MinFunc(others, func(a, b topology.Node) int {
		return cmp.Or(rank(a)-rank(b), home.Distance[a.ID]-home.Distance[b.ID])
	})
	if rank(best) == nearby {
		return nil, topology.Unavailablef(
			"no usable memory is on another socket: use %s for the nearest other node of this one", OnNode(best.ID))
	}
	return []topology.Node{best}, nil
}

func (t resolver) whyOneNode() error {
	for _, node := range t.Nodes {
		if err := t.CheckMemory(node); err != nil && node.Memory > 0 {
			return err
		}
	}
	if len(t.Nodes) > 1 {
		return topology.Unavailablef("only one of this host's NUMA nodes has memory")
	}
	return topology.Unavailablef("this host has one NUMA node")
}

func nodeIDs(nodes []topology.Node) []int {
	ids := make([]int, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}
