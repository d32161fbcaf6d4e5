package numa

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs/sysfstest"
)

type fakeNode struct {
	id, socket int
	cpus       string
	gib        int
	distances  string
}

// machine gives the files of a host whose memory is half free.
func machine(nodes ...fakeNode) sysfstest.Files {
	files := sysfstest.Files{"proc/meminfo": "MemAvailable: 999999999 kB"}
	var ids []int
	for _, n := range nodes {
		ids = append(ids, n.id)
		dir := fmt.Sprintf("%s/node%d/", nodeDir, n.id)
		files[dir+"cpulist"], files[dir+"distance"] = n.cpus, n.distances
		files[dir+"meminfo"] = fmt.Sprintf("Node %d MemTotal:  %d kB\nNode %[1]d MemFree:  %[3]d kB", n.id, n.gib<<20, n.gib<<19)
		cpus, _ := sysfs.ParseList(n.cpus)
		for _, cpu := range cpus {
			files[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu)] = fmt.Sprint(n.socket)
		}
	}
	files[nodeDir+"/online"] = sysfs.FormatList(ids)
	return files
}

func twoSockets() sysfstest.Files {
	return machine(fakeNode{0, 0, "0-3", 8, "10 21"}, fakeNode{1, 1, "4-7", 8, "21 10"})
}

func TestKernelWithoutNUMAHasOneNode(t *testing.T) {
	topology := readTopology(sysfstest.Files{onlineCPUs: "0-1,3", "proc/meminfo": "MemTotal: 4 kB"}.Tree())
	if len(topology.Nodes) != 1 || topology.Nodes[0].Memory != 4096 || !slices.Equal(topology.CPUs(), []int{0, 1, 3}) ||
		topology.NodeOfCPU(3) != 0 || topology.NodeOfCPU(2) != -1 {
		t.Errorf("got %+v", topology.Nodes)
	}
}

func TestParseCPUs(t *testing.T) {
	if cpus, err := ParseCPUs("0, 0-0"); err != nil || !slices.Equal(cpus, []int{0}) {
		t.Errorf("got %v, %v", cpus, err)
	}
	if _, err := ParseCPUs("0,9000"); err == nil {
		t.Error("a CPU that is not there was accepted")
	}
}
