// Package topology describes a host's NUMA nodes, and what this process may have of them.
package topology

import (
	"errors"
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
	h := Of(sysfs.Host)
	h.AllowedCPUs = startCPUs
	return h
}

// startCPUs is read before any thread is pinned, which would narrow what the kernel reports.
var startCPUs = sysfs.Affinity()

// Of describes the machine in a tree.
func Of(tree sysfs.Tree) Host {
	h := Host{Tree: tree}
	ids := tree.List(sysfs.Nodes + "/online")
	for _, id := range ids {
		dir := fmt.Sprintf("%s/node%d/", sysfs.Nodes, id)
		node := Node{
			ID:       id,
			CPUs:     tree.List(dir + "cpulist"),
			Memory:   h.meminfo(id)["MemTotal"],
			Socket:   -1,
			Distance: map[int]int{},
		}
		if len(node.CPUs) > 0 {
			socket, _ := tree.Int(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", node.CPUs[0]))
			node.Socket = int(socket)
		}
		distances := strings.Fields(tree.Text(dir + "distance"))
		for i := range min(len(ids), len(distances)) {
			node.Distance[ids[i]], _ = strconv.Atoi(distances[i])
		}
		h.Nodes = append(h.Nodes, node)
	}
	if len(h.Nodes) == 0 {
		h.Nodes = []Node{{CPUs: tree.List(onlineCPUs), Memory: sysfs.Bytes(tree.Fields("proc/meminfo")["MemTotal"])}}
	}

	h.AllowedNodes, _ = sysfs.ParseList(tree.Fields("proc/self/status")["Mems_allowed_list"]) // absent without cpusets
	return h
}

// meminfo returns the sizes in a node's meminfo file in bytes, by names such as "MemTotal".
func (h Host) meminfo(node int) map[string]int64 {
	sizes := map[string]int64{}
	for key, size := range h.Tree.Fields(fmt.Sprintf("%s/node%d/meminfo", sysfs.Nodes, node)) {
		sizes[strings.TrimPrefix(key, fmt.Sprintf("Node %d ", node))] = sysfs.Bytes(size)
	}
	return sizes
}

// CPUs returns the online CPUs in order.
func (h Host) CPUs() []int {
	var cpus []int
	for _, node := range h.Nodes {
		cpus = append(cpus, node.CPUs...)
	}
	slices.Sort(cpus)
	return cpus
}

// NodeOfCPU returns a CPU's node, or -1 if that CPU is not online.
func (h Host) NodeOfCPU(cpu int) int {
	for _, node := range h.Nodes {
		if slices.Contains(node.CPUs, cpu) {
			return node.ID
		}
	}
	return -1
}

// UsableCPUs returns the CPUs of a node on which this process may run.
func (h Host) UsableCPUs(node Node) []int {
	return slices.DeleteFunc(slices.Clone(node.CPUs), func(cpu int) bool { return !allows(h.AllowedCPUs, cpu) })
}

// Node finds a node by its number.
func (h Host) Node(id int) (Node, bool) {
	i := slices.IndexFunc(h.Nodes, func(n Node) bool { return n.ID == id })
	if i < 0 {
		return Node{}, false
	}
	return h.Nodes[i], true
}

// MemoryNodes returns the nodes from which this process may allocate.
func (h Host) MemoryNodes() []Node {
	return slices.DeleteFunc(slices.Clone(h.Nodes), func(n Node) bool { return h.CheckMemory(n) != nil })
}

// CheckMemory says why this process cannot allocate from a node, if it cannot.
func (h Host) CheckMemory(node Node) error {
	switch {
	case node.Memory == 0:
		return Unavailablef("node %d has no memory", node.ID)
	case !allows(h.AllowedNodes, node.ID):
		return Unavailablef("this process's cpuset forbids node %d (cpuset.mems is %s)",
			node.ID, sysfs.FormatList(h.AllowedNodes))
	}
	return nil
}

// CheckUsable says why this process cannot run on a CPU, if it cannot.
func (h Host) CheckUsable(cpu int) error {
	err := h.checkOnline(cpu)
	if err == nil && !allows(h.AllowedCPUs, cpu) {
		return fmt.Errorf("this process's cpuset or affinity forbids CPU %d: choose one of %s",
			cpu, sysfs.FormatList(h.AllowedCPUs))
	}
	return err
}

func (h Host) checkOnline(cpu int) error {
	if h.NodeOfCPU(cpu) < 0 {
		return fmt.Errorf("CPU %d is not online: this host has CPUs %s", cpu, sysfs.FormatList(h.CPUs()))
	}
	return nil
}

// allows takes a nil list, which a kernel without cpusets gives, to allow everything.
func allows(allowed []int, id int) bool { return allowed == nil || slices.Contains(allowed, id) }

// FormatCPUs writes a sorted list as ParseCPUs reads it.
func FormatCPUs(cpus []int) string { return sysfs.FormatList(cpus) }

// ParseCPUs reads a list such as "0-3,8" of this host's online CPUs.
func ParseCPUs(text string) ([]int, error) {
	cpus, err := sysfs.ParseList(text)
	if err != nil {
		return nil, err
	}
	slices.Sort(cpus)
	cpus = slices.Compact(cpus)
	h := Read()
	for _, cpu := range cpus {
		if err := h.checkOnline(cpu); err != nil {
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

// ErrUnavailable marks an error that says why this host cannot give a placement.
var ErrUnavailable = errors.New("placement unavailable")

type unavailable string

// Unavailablef returns an [ErrUnavailable] that reads as the reason alone.
func Unavailablef(format string, args ...any) error { return unavailable(fmt.Sprintf(format, args...)) }

func (u unavailable) Error() string      { return string(u) }
func (unavailable) Is(target error) bool { return target == ErrUnavailable }
