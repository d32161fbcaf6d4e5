// Package topology describes a host's NUMA nodes, and what this process may have of them.
package topology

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

	Socket   int         // of its first CPU; -1 without one
	Distance map[int]int // by node, as the firmware states it: 10 is local
}

// Host is a host's online nodes in order. Their numbers may have gaps.
type Host struct {
	Nodes []Node

	Tree sysfs.Tree
	// What this process's cpuset and affinity allow.
	AllowedCPUs, AllowedNodes []int
}

const onlineCPUs = "sys/devices/system/cpu/online"

// Read describes this host. A kernel without NUMA support has the one node 0.
func Read() Host {
	t := Of(sysfs.Host)
	t.AllowedCPUs = startCPUs
	return t
}

// startCPUs is read before any thread is pinned, which would narrow what the kernel reports.
var startCPUs = sysfs.Affinity()

// Of describes the machine in a tree.
func Of(tree sysfs.Tree) Host {
	t := Host{Tree: tree}
	ids := tree.List(sysfs.Nodes + "/online")
	for _, id := range ids {
		dir := fmt.Sprintf("%s/node%d/", sysfs.Nodes, id)
		node := Node{ID: id, CPUs: tree.List(dir + "cpulist"), Memory: t.meminfo(id)("MemTotal"), Socket: -1, Distance: map[int]int{}}
		if len(node.CPUs) > 0 {
			socket, _ := tree.Int(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", node.CPUs[0]))
			node.Socket = int(socket)
		}
		distances := strings.Fields(tree.Text(dir + "distance"))
		for i := range min(len(ids), len(distances)) {
			node.Distance[ids[i]], _ = strconv.Atoi(distances[i])
		}
		t.Nodes = append(t.Nodes, node)
	}
	if len(t.Nodes) == 0 {
		t.Nodes = []Node{{CPUs: tree.List(onlineCPUs), Memory: sysfs.Bytes(tree.Fields("proc/meminfo")["MemTotal"])}}
	}

	t.AllowedNodes, _ = sysfs.ParseList(tree.Fields("proc/self/status")["Mems_allowed_list"]) // absent without cpusets
	return t
}

// meminfo returns a way to look up a node's memory figures, in bytes.
func (t Host) meminfo(node int) func(key string) int64 {
	fields := t.Tree.Fields(fmt.Sprintf("%s/node%d/meminfo", sysfs.Nodes, node))
	return func(key string) int64 { return sysfs.Bytes(fields[fmt.Sprintf("Node %d %s", node, key)]) }
}

// CPUs returns the online CPUs in order.
func (t Host) CPUs() []int {
	var cpus []int
	for _, node := range t.Nodes {
		cpus = append(cpus, node.CPUs...)
	}
	slices.Sort(cpus)
	return cpus
}

// NodeOfCPU returns a CPU's node, or -1 if that CPU is not online.
func (t Host) NodeOfCPU(cpu int) int {
	for _, node := range t.Nodes {
		if slices.Contains(node.CPUs, cpu) {
			return node.ID
		}
	}
	return -1
}

// UsableCPUs returns the CPUs of a node on which this process may run.
func (t Host) UsableCPUs(node Node) []int {
	return slices.DeleteFunc(slices.Clone(node.CPUs), func(cpu int) bool { return !allows(t.AllowedCPUs, cpu) })
}

// Node finds a node by its number.
func (t Host) Node(id int) (Node, bool) {
	i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.ID == id })
	if i < 0 {
		return Node{}, false
	}
	return t.Nodes[i], true
}

// MemoryNodes returns the nodes from which this process may allocate.
func (t Host) MemoryNodes() []Node {
	return slices.DeleteFunc(slices.Clone(t.Nodes), func(n Node) bool { return t.CheckMemory(n) != nil })
}

// CheckMemory says why this process cannot allocate from a node, if it cannot.
func (t Host) CheckMemory(node Node) error {
	switch {
	case node.Memory == 0:
		return Unavailablef("node %d has no memory", node.ID)
	case !allows(t.AllowedNodes, node.ID):
		return Unavailablef("this process's cpuset forbids node %d (cpuset.mems is %s)", node.ID, sysfs.FormatList(t.AllowedNodes))
	}
	return nil
}

// CheckUsable says why this process cannot run on a CPU, if it cannot.
func (t Host) CheckUsable(cpu int) error {
	err := t.checkOnline(cpu)
	if err == nil && !allows(t.AllowedCPUs, cpu) {
		return fmt.Errorf("this process's cpuset or affinity forbids CPU %d: choose one of %s", cpu, sysfs.FormatList(t.AllowedCPUs))
	}
	return err
}

func (t Host) checkOnline(cpu int) error {
	if t.NodeOfCPU(cpu) < 0 {
		return fmt.Errorf("CPU %d is not online: this host has CPUs %s", cpu, sysfs.FormatList(t.CPUs()))
	}
	return nil
}

func allows(allowed []int, id int) bool { return allowed == nil || slices.Contains(allowed, id) }

// ParseCPUs reads a list such as "0-3,8" of this host's online CPUs.
func ParseCPUs(text string) ([]int, error) {
	cpus, err := sysfs.ParseList(text)
	if err != nil {
		return nil, err
	}
	slices.Sort(cpus)
	cpus = slices.Compact(cpus)
	t := Read()
	for _, cpu := range cpus {
		if err := t.checkOnline(cpu); err != nil {
			return nil, err
		}
	}
	return cpus, nil
}

// Name gives nodes in words, as in "nodes 0-3".
func Name(ids []int) string {
	if len(ids) == 1 {
		return fmt.Sprintf("node %d", ids[0])
	}
	return "nodes " + sysfs.FormatList(ids)
}
