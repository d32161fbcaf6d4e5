package agent

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/bpf"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// A selection is a target as the kernel knows it. Events are opened on whole CPUs, and BPF picks
// out the target's tasks.
//
// Events on the tasks themselves would be stopped and started at each context switch, would begin
// a new period in each short process, and would be removed from one that runs a setuid program.
// Nor could their rate be changed once they had been inherited.
type selection struct {
	*bpf.Target
	filter bpf.Filter
	// cgroupV1 is the folder of a target that BPF cannot tell, so that perf has to.
	cgroupV1 *os.File
}

// newSelection returns an empty selection for scopes like this one.
func newSelection(like counters.Scope) (s selection, err error) {
	switch {
	case like.Cgroup != nil && isCgroupV2(like.Cgroup):
		s.filter = bpf.ByCgroup
	case like.PID > 0:
		s.filter = bpf.ByThread
	default:
		s.filter, s.cgroupV1 = bpf.ByCPU, like.Cgroup
	}
	s.Target, err = bpf.NewTarget(s.filter)
	return s, host.ExplainBPF(err)
}

func isCgroupV2(folder *os.File) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(folder.Fd()), &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

// choose adds what runs in the scopes.
func (s selection) choose(scopes []counters.Scope) error {
	if s.filter == bpf.ByCgroup {
		return s.ChooseCgroup(scopes[0].Cgroup)
	}
	for _, scope := range scopes {
		id := scope.CPU
		if s.filter == bpf.ByThread {
			id = scope.PID
		}
		if err := s.Choose(id); err != nil {
			return err
		}
		if s.filter == bpf.ByThread && hasExited(id) {
			s.Forget(id)
		}
	}
	return nil
}

func hasExited(tid int) bool {
	state := proctree.Stat(tid).State
	return state == 0 || state == 'Z' || state == 'X'
}

// targetCPUs says where a target can run.
type targetCPUs struct {
	// allowed are those that it can use now, and possible those that a change of affinity can add to them.
	allowed, possible []int
	// busy is how many it can keep busy with the threads that it has.
	busy int
}

func (s selection) cpus(target Target, scopes []counters.Scope) targetCPUs {
	if s.filter == bpf.ByCPU {
		var list []int
		for _, scope := range scopes {
			list = append(list, scope.CPU)
		}
		return targetCPUs{allowed: list, possible: list, busy: len(list)}
	}

	var threads []int
	for _, pid := range target.processes() {
		threads = append(threads, proctree.Threads(pid)...)
	}
	cpus := targetCPUs{possible: topology.Read().CPUs()}
	cpus.allowed = allowedCPUs(threads, cpus.possible)
	cpus.busy = min(len(threads), len(cpus.allowed))
	return cpus
}

// allowedCPUs returns the online CPUs that any of the threads may run on, or all if none can be asked.
func allowedCPUs(threads, online []int) (allowed []int) {
	var union unix.CPUSet
	for _, tid := range threads {
		var affinity unix.CPUSet
		_ = unix.SchedGetaffinity(tid, &affinity) // a thread that has gone adds nothing
		for i := range union {
			union[i] |= affinity[i]
		}
	}
	for _, cpu := range online {
		if union.IsSet(cpu) {
			allowed = append(allowed, cpu)
		}
	}
	if len(allowed) == 0 {
		return online
	}
	return allowed
}
