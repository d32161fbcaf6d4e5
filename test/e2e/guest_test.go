package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// These tests take doctor, selftest and stat to machines with several nodes and a PMU.

// guestSteps is the script for one boot of a guest. Each step is a shell command with its own checks.
type guestSteps struct {
	script strings.Builder
	steps  []guestStep
}

type guestStep struct {
	name  string
	check func(*testing.T, testbed.Result)
}

// do runs a command that has to succeed.
func (g *guestSteps) do(command string) { fmt.Fprintf(&g.script, "%s || exit\n", command) }

func (g *guestSteps) step(name, command string, check func(*testing.T, testbed.Result)) {
	fmt.Fprintf(&g.script, "(%s) >/out/%d.out 2>/out/%[2]d.err; echo -n $? >/out/%[2]d.status\n", command, len(g.steps))
	g.steps = append(g.steps, guestStep{name, check})
}

// stat runs the command line, in which STAT stands for stat with JSON output.
func (g *guestSteps) stat(name, command string, check func(*testing.T, statReport)) {
	command = strings.Replace(command, "STAT", "cacheprof stat --json -o $report", 1)
	g.step(name, fmt.Sprintf("report=/tmp/%d.json; %s && cat $report", len(g.steps), command), func(t *testing.T, r testbed.Result) {
		var run struct{ Rows []statReport }
		if err := json.Unmarshal([]byte(r.Succeeded(t).Stdout), &run); err != nil || len(run.Rows) != 1 {
			t.Fatalf("%v in %q", err, r.Stdout)
		}
		run.Rows[0].stderr = r.Stderr
		check(t, run.Rows[0])
	})
}

// refused checks that stat, with these flags, fails for a reason before its command starts.
func (g *guestSteps) refused(name, stat, reason string) {
	g.step(name, stat+" -- echo started", func(t *testing.T, r testbed.Result) {
		if r.Status != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, reason) {
			t.Errorf("got %+v, want status 1 and %q", r, reason)
		}
	})
}

func (g *guestSteps) run(t *testing.T, guest testbed.Guest) {
	t.Parallel()
	guest.Files = []string{testbed.Cacheprof(t, guest.Arch), testbed.CC(t, guest.Arch, "testdata/known.c")}
	out := guest.Run(t, g.script.String()).Succeeded(t).Out
	for i, step := range g.steps {
		t.Run(step.name, func(t *testing.T) {
			read := func(kind string) string {
				text, err := os.ReadFile(filepath.Join(out, fmt.Sprintf("%d.%s", i, kind)))
				if err != nil {
					t.Fatal(err)
				}
				return string(text)
			}
			status, _ := strconv.Atoi(read("status"))
			step.check(t, testbed.Result{Stdout: read("out"), Stderr: read("err"), Status: status, Out: out})
		})
	}
}

type statReport struct {
	Pages   map[int]float64 `json:"pages_by_node"`
	Metrics map[string]struct {
		Source, Reason, Note string
		Value                *float64
		Running              float64
	}
	stderr string
}

func (r statReport) wantCount(t *testing.T, event string, want, tolerance float64) {
	t.Helper()
	if m := r.Metrics[event]; m.Value == nil {
		t.Errorf("%s: got %+v, want %g", event, m, want)
	} else if math.Abs(*m.Value-want) > tolerance*want {
		t.Errorf("%s: got %g, want %g within %g%%", event, *m.Value, want, 100*tolerance)
	}
}

func (r statReport) wantUnavailable(t *testing.T, event, reason string) {
	t.Helper()
	if m := r.Metrics[event]; m.Source != "unavailable" || m.Value != nil || !strings.Contains(m.Reason, reason) {
		t.Errorf("%s: got %+v, want no value and %q", event, m, reason)
	}
}

// placed checks that a command's memory lies on these nodes in equal parts.
func (g *guestSteps) placed(flags string, mib, pageSize int, nodes ...int) {
	g.stat(flags, fmt.Sprintf("STAT -e page-faults %s -- known touch %d", flags, mib), func(t *testing.T, r statReport) {
		pages := float64(mib << 20 / pageSize)
		for _, node := range nodes {
			if want := pages / float64(len(nodes)); r.Pages[node] < want*7/8 {
				t.Errorf("pages are %v, want %g on node %d", r.Pages, want, node)
			}
		}
		r.wantCount(t, "page-faults", pages, 0.3) // the loader faults too
	})
}

// twoNodes is what holds on every architecture. It leaves the verdicts of doctor and selftest on the PMU to the caller.
func twoNodes(pageSize int, doctor, selftest func(*testing.T, map[string]finding)) *guestSteps {
	g := &guestSteps{}
	g.step("doctor", "cacheprof doctor --json", func(t *testing.T, r testbed.Result) {
		checks := findings(t, r.Succeeded(t).Stdout)
		wantFinding(t, checks, "bpf", "ok", "")
		wantFinding(t, checks, "topology", "ok", "remote is node 1")
		wantFinding(t, checks, "numa-balancing", "warn", "kernel.numa_balancing=0")
		doctor(t, checks)
	})
	g.step("selftest", "cacheprof selftest --json", func(t *testing.T, r testbed.Result) {
		checks := findings(t, r.Stdout)
		wantFinding(t, checks, "page-faults", "ok", "")
		wantFinding(t, checks, "placement-local", "ok", "on node 0")
		wantFinding(t, checks, "placement-remote", "ok", "on node 1")
		wantFinding(t, checks, "placement-interleave", "ok", "on node 1")
		if m := measuredMemory(t, r.Stdout); len(m.Memory) != 4 || m.Ratio.Value != m.Memory[1].Latency.Value/m.Memory[0].Latency.Value {
			t.Errorf("got %+v", m)
		}
		if failed := strings.Contains(r.Stdout, `"fail"`); failed != (r.Status == 1) {
			t.Errorf("status %d after %s", r.Status, r.Stdout)
		}
		selftest(t, checks)
	})
	g.placed("--placement local", 16, pageSize, 0)
	g.placed("--placement remote", 16, pageSize, 1)
	g.placed("--placement interleave", 16, pageSize, 0, 1)
	return g
}

func TestGuestProbesAMD64(t *testing.T) {
	g := twoNodes(4<<10,
		func(t *testing.T, checks map[string]finding) { wantFinding(t, checks, "pmu", "warn", "no PMU") },
		func(t *testing.T, checks map[string]finding) { wantFinding(t, checks, "LLC-loads", "skip", "no PMU") })
	g.refused("no PMU", "cacheprof stat -e cycles", "the hypervisor exposes no PMU")

	g.do("taskset 1 dd if=/dev/zero of=/tmp/cached bs=1M count=16")
	g.stat("page cache", "STAT --placement remote --cpu 0 -- known map /tmp/cached", func(t *testing.T, r statReport) {
		if r.Pages[0] < 4096*7/8 || !strings.Contains(r.stderr, "page cache") {
			t.Errorf("got pages %v and %q", r.Pages, r.stderr)
		}
	})

	const confined = "echo 0 >/sys/fs/cgroup/confined/cgroup.procs; "
	g.do("cd /sys/fs/cgroup && echo +cpuset >cgroup.subtree_control && mkdir confined && echo 0 >confined/cpuset.mems && cd /tmp")
	g.refused("cpuset", confined+"cacheprof stat --placement remote", "cpuset forbids node 1")

	g.refused("paranoid 3", "known nobody cacheprof stat -e page-faults", "perf_event_paranoid is 3")
	g.do("sysctl kernel.perf_event_paranoid=2")
	g.stat("paranoid 2", "known nobody STAT -e page-faults -- known touch 32", func(t *testing.T, r statReport) {
		r.wantCount(t, "page-faults", 8192, 0.05)
		if note := r.Metrics["page-faults"].Note; !strings.Contains(note, "user code only") {
			t.Errorf("the note is %q", note)
		}
	})
	g.refused("paranoid 2 and a kernel event", "known nobody cacheprof stat -e context-switches", "only root")
	g.step("too few files", "ulimit -n 16; cacheprof stat -a --duration 1ms -e task-clock,cpu-clock,faults,"+
		"minor-faults,major-faults,cs,migrations,alignment-faults", func(t *testing.T, r testbed.Result) {
		if r.Status != 1 || !strings.Contains(r.Stderr, "ulimit") {
			t.Errorf("got %+v", r)
		}
	})

	// The guest's kernel has the fix, and only claims to be an older one.
	g.do("echo '#1 SMP Debian 6.1.27-1' >/tmp/version && mount --bind /tmp/version /proc/sys/kernel/version")
	const deadlock = "Linux 6.1.27 can deadlock"
	g.refused("deadlock and record", "cacheprof record", deadlock)
	g.refused("deadlock and compare", "cacheprof compare --profile", deadlock)
	g.step("deadlock and doctor", "cacheprof doctor --json", func(t *testing.T, r testbed.Result) {
		wantFinding(t, findings(t, r.Stdout), "kernel", "fail", deadlock)
	})
	g.step("deadlock and the lab", "cacheprof lab numa --rows 10000 --rounds 2 --variant baseline,reorder --placement local",
		func(t *testing.T, r testbed.Result) {
			if !strings.Contains(r.Succeeded(t).Stdout, "reorder") || !strings.Contains(r.Stdout+r.Stderr, "6.1.27") {
				t.Errorf("got %+v, want the table, and why there are no profiles", r)
			}
		})
	g.step("deadlock overridden", "CACHEPROF_KERNEL_IS_PATCHED=1 cacheprof record -- true",
		func(t *testing.T, r testbed.Result) { r.Succeeded(t) })
	g.do("umount /proc/sys/kernel/version")

	g.do("mount -t securityfs none /sys/kernel/security && echo confidentiality >/sys/kernel/security/lockdown")
	g.step("lockdown", "cacheprof doctor --json", func(t *testing.T, r testbed.Result) {
		wantFinding(t, findings(t, r.Stdout), "lockdown", "fail", "kernel lockdown forbids profiling")
	})
	g.refused("lockdown and record", "cacheprof record", "kernel lockdown forbids profiling")
	g.run(t, testbed.Guest{Arch: testbed.AMD64})
}

func TestGuestProbesARM64(t *testing.T) {
	g := twoNodes(4<<10,
		func(t *testing.T, checks map[string]finding) {
			wantFinding(t, checks, "pmu", "ok", "")
			wantFinding(t, checks, "recipe", "warn", "Neoverse N1")
		},
		func(t *testing.T, checks map[string]finding) {
			wantFinding(t, checks, "task-clock", "ok", "")
			// QEMU 7.2 sets its timer for an overflow one event early, and so drops a varying share of the
			// interrupts. Only an event that counts well is sampled, and that may then rightly fail.
			for _, event := range []string{"cycles", "instructions"} {
				if c := checks[event]; c.Status != "fail" || !strings.Contains(c.Detail, "% of the count") {
					wantFinding(t, checks, event, "ok", "sampled through BPF")
				}
			}
			wantFinding(t, checks, "LLC-loads", "skip", "does not implement")
		})

	// The emulator counts the instructions of all its CPUs as one.
	g.do("echo 0 >/sys/devices/system/cpu/cpu1/online")
	const loop, instructions = " -- known loop 200000000", 2e8
	g.stat("a loop", "STAT"+loop, func(t *testing.T, r statReport) {
		r.wantCount(t, "instructions", instructions, 0.02)
		r.wantCount(t, "ipc", 1, 0.02)
		r.wantUnavailable(t, "LLC-loads", "does not implement")
	})
	g.stat("raw spellings", "STAT -e r8:u,inst_retired:u,armv8_pmuv3/event=0x08/u"+loop, func(t *testing.T, r statReport) {
		for _, event := range []string{"r8:u", "inst_retired:u", "armv8_pmuv3/event=0x08/u"} {
			r.wantCount(t, event, instructions, 0.002)
		}
	})

	// The PMU has six counters, and one more for cycles.
	var twelve []string
	for i := range 12 {
		twelve = append(twelve, fmt.Sprintf("cpu/event=8,name=i%d/u", i))
	}
	g.stat("multiplexed", "STAT -e "+strings.Join(twelve, ",")+loop, func(t *testing.T, r statReport) {
		for i := range twelve {
			event := fmt.Sprintf("i%d", i)
			r.wantCount(t, event, instructions, 0.05)
			if running := r.Metrics[event].Running; running < 0.4 || running > 0.6 {
				t.Errorf("%s ran for %g of the time, want half", event, running)
			}
		}
	})
	g.stat("a group that just fits", "known hog 6 STAT -e cycles,instructions"+loop, func(t *testing.T, r statReport) {
		r.wantCount(t, "instructions", instructions, 0.05)
		if m := r.Metrics["instructions"]; m.Running > 0.6 || !strings.Contains(m.Note, "for lack of free counters") {
			t.Errorf("got %+v", m)
		}
	})
	g.stat("no free counter", "known hog 7 STAT -- true", func(t *testing.T, r statReport) {
		r.wantUnavailable(t, "cycles", "never got a free counter")
	})

	g.refused("an event that the core does not list", "cacheprof stat -e r36", "does not implement event 0x36")
	g.stat("a dead event that it cannot list", "STAT -e r60 -- true", func(t *testing.T, r statReport) {
		r.wantUnavailable(t, "r60", "never counted")
	})
	g.run(t, testbed.Guest{Arch: testbed.ARM64, ICount: true})
}

func TestGuestProbesPPC64LE(t *testing.T) {
	g := twoNodes(64<<10,
		func(t *testing.T, checks map[string]finding) {
			wantFinding(t, checks, "pmu", "warn", "never fires")
			wantFinding(t, checks, "recipe", "warn", "POWER9")
		},
		func(t *testing.T, checks map[string]finding) {
			for _, event := range []string{"LLC-loads", "LLC-load-misses", "local-dram-loads", "remote-dram-loads"} {
				wantFinding(t, checks, event, "fail", "never counts")
			}
		})
	g.stat("a loop", "STAT -- known loop 40000000", func(t *testing.T, r statReport) {
		r.wantCount(t, "instructions", 4e7, 0.5) // the emulated kernel's share varies
		r.wantUnavailable(t, "LLC-loads", "never counts")
		r.wantUnavailable(t, "LLC-load-misses", "never counts")
	})
	g.refused("a dead event", "cacheprof stat -e remote-dram-loads", "never counts")
	g.refused("an event that never fires", "cacheprof record -e cycles", "never fires")
	g.run(t, testbed.Guest{Arch: testbed.PPC64LE})
}

// Nodes 0 and 1 are clusters of one socket, and 2 and 3 of the other. Node 2 has no
// memory, and nodes 4 to 67 have nothing else.
func TestGuestProbesUnevenNodes(t *testing.T) {
	machine := []string{"-smp", "4,sockets=2,cores=2"}
	for node := range 68 {
		option, mib := fmt.Sprintf("node,nodeid=%d", node), 16
		if node < 4 {
			option, mib = option+fmt.Sprintf(",cpus=%d", node), []int{640, 128, 0, 256}[node]
		}
		if mib > 0 {
			option += fmt.Sprintf(",memdev=m%d", node)
			machine = append(machine, "-object", fmt.Sprintf("memory-backend-ram,id=m%d,size=%dM", node, mib))
		}
		machine = append(machine, "-numa", option)
	}

	g := &guestSteps{}
	g.placed("--placement remote --cpu 0", 16, 4<<10, 3)
	g.placed("--placement remote --cpu 2", 16, 4<<10, 0)
	g.placed("--placement node:65", 4, 4<<10, 65)
	g.refused("local without memory", "cacheprof stat --placement local --cpu 2", "node 2 has no memory")
	g.refused("a node without memory", "cacheprof stat --placement node:2", "node 2 has no memory")
	g.step("a node too small", "cacheprof lab numa --quick --placement node:65", func(t *testing.T, r testbed.Result) {
		if !strings.Contains(r.Stdout+r.Stderr, "node 65 has room for") {
			t.Errorf("got %+v", r)
		}
	})
	g.refused("no such node", "cacheprof stat --placement node:68", "this host has nodes 0-67")
	g.run(t, testbed.Guest{Arch: testbed.AMD64, Topology: testbed.OneNode, MemoryMiB: 2048, QEMU: machine})
}
