package host

import (
	"fmt"
	"time"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// The checks in this file are of what makes measurements noisy, or leaves out remote memory.

func nodes() Check {
	remote, err := numa.Resolve(numa.Remote, -1)
	if err != nil {
		return warning(err.Error(), "measure remote on two sockets, with NUMA on in the firmware; here the lab projects it")
	}
	if remote.Note != "" {
		return warning(remote.Note, "name the node that you mean with --placement node:N")
	}
	layout := topology.Read()
	return okf("%d nodes; work runs on node %d, and remote is node %d",
		len(layout.Nodes), layout.NodeOfCPU(remote.CPU), remote.Nodes[0])
}

func hugePages(tree sysfs.Tree) Check {
	switch mode := tree.Choice(hugePageMode); mode {
	case "always", "madvise":
		return okf("transparent huge pages are on (%s)", mode)
	case "":
		return warning("this kernel has no transparent huge pages", "use a kernel with CONFIG_TRANSPARENT_HUGEPAGE")
	}
	return warning("transparent huge pages are off, so TLB misses weigh more", "echo madvise > /"+hugePageMode)
}

func balancing(tree sysfs.Tree) Check {
	if on, _ := tree.Int("proc/sys/kernel/numa_balancing"); on != 0 {
		return warning("on: without a --placement, the kernel moves pages during a run", "sysctl kernel.numa_balancing=0")
	}
	return okf("off, so pages stay where they are put")
}

func governor(tree sysfs.Tree) Check {
	files := tree.Match(cpuDir + "/cpu[0-9]*/cpufreq/scaling_governor")
	if len(files) == 0 {
		return okf("this kernel does not set the clock speed")
	}
	for _, file := range files {
		if name := tree.Text(file); name != "performance" && name != "" { // an offline CPU has none
			return warning(name+", so the clock speed follows the load", "cpupower frequency-set -g performance")
		}
	}
	return okf("performance")
}

// turboSwitches are the files with which the cpufreq drivers turn turbo off, and the value that does it.
var turboSwitches = []struct {
	file string
	off  int64
}{
	{cpuDir + "/intel_pstate/no_turbo", 1},
	{cpuDir + "/cpufreq/boost", 0},
}

func turbo(tree sysfs.Tree) Check {
	for _, s := range turboSwitches {
		value, ok := tree.Int(s.file)
		if !ok {
			continue
		}
		if value == s.off {
			return okf("off")
		}
		return warning("on, so the clock speed follows the temperature", fmt.Sprintf("echo %d > /%s", s.off, s.file))
	}
	return okf("this kernel has no switch for it")
}

func smt(tree sysfs.Tree) Check {
	if on, _ := tree.Int(cpuDir + "/smt/active"); on != 0 {
		return warning("on, so another thread can share a core's caches",
			"keep the host idle, or echo off > /"+cpuDir+"/smt/control")
	}
	return okf("one thread a core")
}

func load(interval time.Duration) Check {
	watch := WatchLoad()
	time.Sleep(interval)
	if detail := watch.Warning(); detail != "" {
		return warning(detail, "stop other work, or run more --rounds")
	}
	return okf("the host is quiet")
}
