package sysfs

import (
	"fmt"
	"testing/fstest"
)

// Files is the text of each file, by its name from the root.
// With it, tests describe a machine that is not at hand.
type Files map[string]string

// Tree returns a machine with just these files.
func (f Files) Tree() Tree {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return Tree{FS: tree}
}

// Node is a NUMA node with GiB of memory, half of it free.
type Node struct {
	ID, Socket int
	CPUs       string
	GiB        int
	Distances  string
}

// Machine gives the files of a host with these nodes.
func Machine(nodes ...Node) Files {
	files := Files{"proc/meminfo": "MemAvailable: 999999999 kB"}
	var ids []int
	for _, n := range nodes {
		ids = append(ids, n.ID)
		dir := fmt.Sprintf("%s/node%d/", Nodes, n.ID)
		files[dir+"cpulist"] = n.CPUs
		files[dir+"distance"] = n.Distances
		totalKiB := n.GiB << 20
		files[dir+"meminfo"] = fmt.Sprintf("Node %d MemTotal:  %d kB\nNode %[1]d MemFree:  %[3]d kB",
			n.ID, totalKiB, totalKiB/2)
		cpus, _ := ParseList(n.CPUs)
		for _, cpu := range cpus {
			files[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu)] = fmt.Sprint(n.Socket)
		}
	}
	files[Nodes+"/online"] = FormatList(ids)
	return files
}

// TwoSockets is the usual server.
func TwoSockets() Files {
	return Machine(Node{0, 0, "0-3", 8, "10 21"}, Node{1, 1, "4-7", 8, "21 10"})
}
