// Package host describes the machine, and says what stands in the way of measuring on it.
package host

import (
	"os"
	"path"
	"runtime"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// Info is what a reader of results needs to know of the host. What is unknown is zero.
type Info struct {
	Arch   string `json:"arch"`
	CPU    string `json:"cpu"`
	Kernel string `json:"kernel"`
	Nodes  int    `json:"nodes"`
	CPUs   int    `json:"cpus"`
	// Caches is the size of each level of data cache that one core can use, and LLC that of the last.
	Caches    []int64 `json:"caches,omitempty"`
	LLC       int64   `json:"llc,omitempty"`
	PageSize  int     `json:"page_size"`
	HugePages string  `json:"huge_pages,omitempty"` // the transparent kind: always, madvise or never
	Governor  string  `json:"governor,omitempty"`
	Virtual   bool    `json:"virtual,omitempty"`
}

const (
	cpuDir       = "sys/devices/system/cpu"
	hugePageMode = sysfs.HugePages + "/enabled"
)

// Describe reads this host's description.
func Describe() Info {
	tree, layout := sysfs.Host, topology.Read()
	cpu := tree.CPU()
	info := Info{
		Arch:      runtime.GOARCH,
		CPU:       cpu.Name,
		Kernel:    tree.Text("proc/sys/kernel/osrelease"),
		Nodes:     len(layout.Nodes),
		CPUs:      len(layout.CPUs()),
		Caches:    dataCaches(tree),
		PageSize:  os.Getpagesize(),
		HugePages: tree.Choice(hugePageMode),
		Governor:  tree.Text(cpuDir + "/cpu0/cpufreq/scaling_governor"),
		Virtual:   cpu.Virtual,
	}
	if len(info.Caches) > 0 {
		info.LLC = info.Caches[len(info.Caches)-1]
	}
	return info
}

// dataCaches returns the sizes of CPU 0's data and unified caches, from L1 up.
func dataCaches(tree sysfs.Tree) []int64 {
	var sizes []int64
	for _, file := range tree.Match(cpuDir + "/cpu0/cache/index*/size") {
		size := sysfs.Bytes(tree.Text(file))
		if size > 0 && tree.Text(path.Dir(file)+"/type") != "Instruction" {
			sizes = append(sizes, size)
		}
	}
	return sizes
}
