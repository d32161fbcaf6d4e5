package numa

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
)

func TestParsePlacement(t *testing.T) {
	for text, want := range map[string]Placement{
		"local": Local, "Remote": Remote, "NODE:007": "node:7",
		"": "", "near": "", "node:": "", "node:-1": "", "node:1,2": "", "node:99999999999999999999": "",
	} {
		if got, err := ParsePlacement(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func node(id, socket int, cpus string, gib int, distances string) sysfs.Node {
	return sysfs.Node{ID: id, Socket: socket, CPUs: cpus, GiB: gib, Distances: distances}
}

func TestResolve(t *testing.T) {
	var (
		one      = sysfs.Machine(node(0, 0, "0-3", 8, "10"))
		clusters = sysfs.Machine(node(0, 0, "0-1", 8, "10 12 21 21"), node(1, 0, "2-3", 8, "12 10 21 21"),
			node(2, 1, "4-5", 8, "21 21 10 12"), node(3, 1, "6-7", 8, "21 21 12 10"))
		oneSocket = sysfs.Machine(node(0, 0, "0-1", 8, "10 12"), node(1, 0, "2-3", 8, "12 10"))
		uneven    = sysfs.Machine(node(0, 0, "0", 0, "10 21 31"), node(1, 1, "1", 8, "21 10 41"), node(2, 0, "", 8, "31 41 10"))
		gaps      = sysfs.Machine(node(0, 0, "0-3", 8, "10 40 20"), node(8, 8, "4-7", 8, "40 10 80"), node(252, 0, "", 8, "20 80 10"))
		farApart  = sysfs.Machine(node(0, 0, "0-1", 8, "10 21"), node(1, 0, "2-3", 8, "21 10"))
		cpuset    = sysfs.TwoSockets()
		hybrid    = sysfs.Machine(node(0, 0, "0-7", 8, "10"))
	)
	cpuset["proc/self/status"] = "Mems_allowed_list:\t1"
	hybrid[sysfs.Devices+"/cpu_atom/cpus"] = "4-7"

	for _, test := range []struct {
		files sysfs.Files
		p     Placement
		cpu   int
		want  string
	}{
		{one, Default, -1, "CPU -1 of [], nodes []"},
		{one, Default, 2, "CPU 2 of [2], nodes []"},
		{one, Local, -1, "CPU 3 of [0 1 2 3], nodes [0]"},
		{one, Remote, -1, "unavailable: this host has one NUMA node"},
		{one, Interleave, -1, "unavailable: this host has one NUMA node"},
		{one, "node:1", -1, "unavailable: there is no node 1"},
		{one, Local, 4, "CPU 4 is not online"},
		{hybrid, Local, -1, "CPU 3 of"},
		{sysfs.TwoSockets(), Remote, -1, "CPU 3 of [0 1 2 3], nodes [1]"},
		{sysfs.TwoSockets(), Remote, 5, "CPU 5 of [5], nodes [0]"},
		{clusters, Remote, 0, "CPU 0 of [0], nodes [2]"},
		{clusters, Interleave, 0, "CPU 0 of [0], nodes [0 1 2 3]"},
		{oneSocket, Remote, 0, "unavailable: no usable memory is on another socket: use node:1"},
		{farApart, Remote, 0, "CPU 0 of [0], nodes [1] remote is node 1, which the firmware calls distant"},
		{uneven, Local, -1, "CPU 1 of [1], nodes [1]"},
		{uneven, Local, 0, "unavailable: node 0 has no memory"},
		{uneven, Remote, 0, "CPU 0 of [0], nodes [1]"},
		{uneven, Remote, 1, "CPU 1 of [1], nodes [2] remote is node 2, which has no CPUs"},
		{uneven, Interleave, 0, "CPU 0 of [0], nodes [1 2] interleave takes in memory without CPUs, on node 2"},
		{gaps, Remote, 0, "CPU 0 of [0], nodes [8]"},
		{gaps, "node:252", 0, "CPU 0 of [0], nodes [252]"},
		{gaps, "node:1", 0, "unavailable: there is no node 1: this host has nodes 0,8,252"},
		{cpuset, Local, -1, "CPU 7 of [4 5 6 7], nodes [1]"},
		{cpuset, Remote, -1, "unavailable: this process's cpuset forbids node 0"},
		{cpuset, Interleave, -1, "unavailable: this process's cpuset forbids node 0"},
	} {
		b, err := resolver{topology.Of(test.files.Tree())}.resolve(test.p, test.cpu)
		got := fmt.Sprintf("CPU %d of %v, nodes %v %s", b.CPU, b.CPUs, b.Nodes, b.Note)
		if errors.Is(err, ErrUnavailable) {
			got = "unavailable: " + err.Error()
		} else if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s from CPU %d:\n got %s\nwant %s", test.p, test.cpu, got, test.want)
		}
	}
}

func TestPlacementsUseOnlyWhatIsAllowed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	resolved := 0
	for range 100 {
		nodes := make([]sysfs.Node, 1+random.IntN(6))
		for i := range nodes {
			nodes[i] = node(30*i+random.IntN(30), i/2, []string{"", fmt.Sprint(i)}[random.IntN(2)], random.IntN(3), "")
		}
		host := resolver{topology.Of(sysfs.Machine(nodes...).Tree())}
		host.AllowedCPUs, host.AllowedNodes = random.Perm(6)[:4], random.Perm(180)[:140]

		cpus := map[int]bool{}
		for _, p := range []Placement{Local, Remote, Interleave} {
			b, err := host.resolve(p, -1)
			if err != nil {
				continue
			}
			resolved++
			cpus[b.CPU] = true
			for _, id := range b.Nodes {
				node, _ := host.Node(id)
				home := id == host.NodeOfCPU(b.CPU)
				if node.Memory == 0 || !slices.Contains(host.AllowedNodes, id) || !slices.Contains(host.AllowedCPUs, b.CPU) ||
					p == Local && !home || p == Remote && home || len(cpus) > 1 {
					t.Fatalf("%+v on %+v", b, nodes)
				}
			}
		}
	}
	if resolved < 50 {
		t.Errorf("only %d placements were resolved", resolved)
	}
}
