package host

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// The checks in this file are of what the kernel lets this process measure.

func eventNamed(name string) events.Event {
	parsed, _ := events.Parse(name) // It fails only on a name that means nothing.
	return parsed[0]
}

func privileges(tree sysfs.Tree) Check {
	if problem := perfevent.Unprivileged(tree); problem != nil {
		return failure(Warn, problem, "")
	}
	return okf("enough to count and profile any process")
}

func paranoid(tree sysfs.Tree) Check {
	level, _ := tree.Int("proc/sys/kernel/perf_event_paranoid")
	if err := eventNamed("task-clock").Check(); err != nil {
		return failure(Fail, err, "run as root, on a kernel with perf events")
	}
	switch {
	case perfevent.Capable(tree, unix.CAP_PERFMON):
		return okf("%d, which does not restrict root", level)
	case level > 1:
		return failure(Warn, perfevent.ExplainOpen(tree, unix.EACCES, 0), "")
	case level > 0:
		return failure(Warn, perfevent.ExplainOpen(tree, unix.EACCES, -1), "")
	}
	return okf("%d, which lets every user count", level)
}

func lockdown(tree sysfs.Tree) Check {
	if problem := perfevent.Lockdown(tree); problem != nil {
		return failure(Fail, problem, "")
	}
	return okf("does not restrict profiling")
}

func bpf(record Recorder) Check {
	err := CheckBPF()
	if err == nil {
		err = CheckSampling(record, eventNamed("cpu-clock"))
	}
	if err != nil {
		return failure(Fail, err, "use Linux 5.15 or later with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS")
	}
	return okf("a test recording had samples, with their stacks")
}

func btf(tree sysfs.Tree) Check {
	if !tree.Exists("sys/kernel/btf/vmlinux") {
		return warning("absent, so samples taken in the kernel may have short stacks",
			"use a kernel with CONFIG_DEBUG_INFO_BTF")
	}
	return okf("the kernel describes its own types")
}

func pmu(tree sysfs.Tree) Check {
	if err := eventNamed("cycles").CheckSampling(); err != nil {
		fix := "check the firmware's settings, and dmesg | grep -i -e pmu -e 'performance events'"
		if tree.CPU().Virtual {
			fix = "use bare metal or a VM with a virtual PMU; without one, the lab times its own loads"
		}
		return failure(Warn, err, fix)
	}
	return okf("counts and samples")
}

func recipe() Check {
	portable := events.Portable()
	var lacking []string
	for _, e := range portable {
		if e.Check() != nil {
			lacking = append(lacking, e.Name)
		}
	}
	const verify = "cacheprof selftest tells which events work; -e takes raw ones such as r0843"
	switch name := events.Recipe(); {
	case name == "":
		return warning("none for this CPU, so the kernel's generic events stand in, unchecked", verify)
	case len(lacking) == len(portable):
		return okf("%s, for when there are counters to use it on", name)
	case len(lacking) > 0:
		return warning(fmt.Sprintf("%s, without %s", name, strings.Join(lacking, ", ")), verify)
	default:
		return okf("%s: every portable event counts", name)
	}
}

func watchdog(tree sysfs.Tree) Check {
	if on, _ := tree.Int("proc/sys/kernel/nmi_watchdog"); on != 0 {
		return warning("on: it may hold a counter, so events are multiplexed sooner", "sysctl kernel.nmi_watchdog=0")
	}
	return okf("holds no counter")
}

// hardLimit returns a resource's hard limit. The soft limit on files does not matter, as Go raises it.
func hardLimit(resource int) uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // fails only for an unknown resource
	return limit.Max
}

func fileLimit() Check {
	// Each event takes a file for each CPU or thread.
	want := uint64(max(4096, 32*len(topology.Read().CPUs())))
	have := hardLimit(unix.RLIMIT_NOFILE)
	if have < want {
		return warning(fmt.Sprintf("%d open files may be too few for many threads or CPUs", have),
			fmt.Sprintf("ulimit -n %d", want))
	}
	return okf("%d open files", have)
}

func memlock(tree sysfs.Tree) Check {
	const enough = 8 << 20
	switch have := hardLimit(unix.RLIMIT_MEMLOCK); {
	case have == unix.RLIM_INFINITY || perfevent.Capable(tree, unix.CAP_IPC_LOCK):
		return okf("no limit on sample buffers")
	case have < enough:
		return warning(humanize.IBytes(have)+" may be too little for sample buffers", "ulimit -l unlimited, or run as root")
	default:
		return okf("%s for sample buffers", humanize.IBytes(have))
	}
}
