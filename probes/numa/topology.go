// Package numa places work on CPUs and memory on nodes, and reports where the
// kernel really put the pages.
//
// The kernel accepts many requests that it does not honour: an interleave over a
// node without memory, a policy for pages that are already in the page cache. So
// [Resolve] refuses what the host cannot give, and [Binding.Check] judges the outcome.
// Nothing here changes a host setting.
package numa

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Node is one NUMA node. It may have no CPUs, or no memory.
type Node struct {
	ID     int
	CPUs   []int
	Memory int64 // bytes

	socket   int         // of its first CPU; -1 without one
	distance map[int]int // by node, as the firmware states it: 10 is local
}

// Topology is a host's online nodes in order. Their numbers may have gaps.
type Topology struct {
	Nodes []Node

	tree sysfs.Tree
	// What this process's cpuset and affinity allow.
	allowedCPUs, allowedNodes []int
}

const (
	nodeDir    = "sys/devices/system/node"
	onlineCPUs = "sys/devices/system/cpu/online"
)

// ReadTopology describes this host. A kernel without NUMA support has the one node 0.
func ReadTopology() Topology {
	t := readTopology(sysfs.Host)
	t.allowedCPUs = startCPUs
	return t
}

// startCPUs is read before any thread is pinned, which would narrow what the kernel reports.
var startCPUs = sysfs.Affinity()

func readTopology(tree sysfs.Tree) Topology {
	t := Topology{tree: tree}
	ids := tree.List(nodeDir + "/online")
	for _, id := range ids {
		dir := fmt.Sprintf("%s/node%d/", nodeDir, id)
		node := Node{ID: id, CPUs: tree.List(dir + "cpulist"), Memory: t.meminfo(id)("MemTotal"), socket: -1, distance: map[int]int{}}
		if len(node.CPUs) > 0 {
			socket, _ := tree.Int(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", node.CPUs[0]))
			node.socket = int(socket)
		}
		distances := strings.Fields(tree.Text(dir + "distance"))
		for i := range min(len(ids), len(distances)) {
			node.distance[ids[i]], _ = strconv.Atoi(distances[i])
		}
		t.Nodes = append(t.Nodes, node)
	}
	if len(t.Nodes) == 0 {
		t.Nodes = []Node{{CPUs: tree.List(onlineCPUs), Memory: sysfs.Bytes(tree.Fields("proc/meminfo")["MemTotal"])}}
	}

	t.allowedNodes, _ = sysfs.ParseList(tree.Fields("proc/self/status")["Mems_allowed_list"]) // absent without cpusets
	return t
}

// meminfo returns a way to look up a node's memory figures, in bytes.
func (t Topology) meminfo(node int) func(key string) int64 {
	fields := t.tree.Fields(fmt.Sprintf("%s/node%d/meminfo", nodeDir, node))
	return func(key string) int64 { return sysfs.Bytes(fields[fmt.Sprintf("Node %d %s", node, key)]) }
}

// CPUs returns the online CPUs in order.
func (t Topology) CPUs() []int {
	var cpus []int
	for _, node := range t.Nodes {
		cpus = append(cpus, node.CPUs...)
	}
	slices.Sort(cpus)
	return cpus
}

// NodeOfCPU returns a CPU's node, or -1 if that CPU is not online.
func (t Topology) NodeOfCPU(cpu int) int {
	for _, node := range t.Nodes {
		if slices.Contains(node.CPUs, cpu) {
			return node.ID
		}
	}
	return -1
}

// UsableCPUs returns the CPUs of a node on which this process may run.
func (t Topology) UsableCPUs(node Node) []int {
	return slices.DeleteFunc(slices.Clone(node.CPUs), func(cpu int) bool { return !allows(t.allowedCPUs, cpu) })
}

func (t Topology) node(id int) (Node, bool) {
	i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.ID == id })
	if i < 0 {
		return Node{}, false
	}
	return t.Nodes[i], true
}

// memoryNodes returns the nodes from which this process may allocate.
func (t Topology) memoryNodes() []Node {
	return slices.DeleteFunc(slices.Clone(t.Nodes), func(n Node) bool { return t.checkMemory(n) != nil })
}

func (t Topology) checkMemory(node Node) error {
	switch {
	case node.Memory == 0:
		return unavailablef("node %d has no memory", node.ID)
	case !allows(t.allowedNodes, node.ID):
		return unavailablef("this process's cpuset forbids node %d (cpuset.mems is %s)", node.ID, sysfs.FormatList(t.allowedNodes))
	}
	return nil
}

func (t Topology) checkOnline(cpu int) error {
	if t.NodeOfCPU(cpu) < 0 {
		return fmt.Errorf("CPU %d is not online: this host has CPUs %s", cpu, sysfs.FormatList(t.CPUs()))
	}
	return nil
}

func allows(allowed []int, id int) bool { return allowed == nil || slices.Contains(allowed, id) }

func nodeIDs(nodes []Node) []int {
	ids := make([]int, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}

// ParseCPUs reads a list such as "0-3,8" of this host's online CPUs.
func ParseCPUs(text string) ([]int, error) {
	cpus, err := sysfs.ParseList(text)
	if err != nil {
		return nil, err
	}
	slices.Sort(cpus)
	cpus = slices.Compact(cpus)
	t := ReadTopology()
	for _, cpu := range cpus {
		if err := t.checkOnline(cpu); err != nil {
			return nil, err
		}
	}
	return cpus, nil
}
