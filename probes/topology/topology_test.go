package topology

import (
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func TestKernelWithoutNUMAHasOneNode(t *testing.T) {
	topology := Of(sysfs.Files{onlineCPUs: "0-1,3", "proc/meminfo": "MemTotal: 4 kB"}.Tree())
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
