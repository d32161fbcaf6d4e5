package numa

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func TestOutcome(t *testing.T) {
	type nodes = map[int]int64
	var (
		remote    = Binding{Placement: Remote, Nodes: []int{1}}
		spread    = Binding{Placement: Interleave, Nodes: []int{0, 1}}
		balancing = sysfs.Files{"proc/sys/kernel/numa_balancing": "1", sysfs.Nodes + "/has_memory": "0-1"}
		hugeOn    = sysfs.Files{sysfs.HugePages + "/enabled": "always [madvise] never"}
		huge      = sysfs.Host.HugePageSize() / basePage
	)
	for _, test := range []struct {
		b       Binding
		pages   Pages
		host    sysfs.Files
		wrong   bool
		warning string
	}{
		{remote, Pages{ByNode: nodes{1: 1000}}, balancing, false, ""},
		{remote, Pages{ByNode: nodes{0: 500, 1: 500}}, nil, true, "50% of the pages are on node 0, but remote means node 1"},
		{remote, Pages{ByNode: nodes{0: 500, 1: 500}}, balancing, true, "balancing"},
		{remote, Pages{ByNode: nodes{0: 5000, 1: 95000}, Cached: nodes{0: 5000}}, nil, false, ""},
		{remote, Pages{ByNode: nodes{0: 53, 1: 20}, Cached: nodes{0: 50}}, nil, false, ""}, // a small program
		{remote, Pages{ByNode: nodes{0: 9000, 1: 1000}, Cached: nodes{0: 9000}}, nil, false, "90% of the pages are mapped files"},
		{spread, Pages{ByNode: nodes{0: 2 * huge, 1: huge}}, nil, false, ""},
		{spread, Pages{ByNode: nodes{0: 10 * huge}}, nil, true, "node 0 has 100% of the pages"},
		{spread, Pages{ByNode: nodes{0: 100_000}, Cached: nodes{0: 100_000}}, nil, false, "50% of the pages are mapped files"},
		{Binding{}, Pages{ByNode: nodes{0: 1, 1: 1}}, nil, false, ""},
		{Binding{}, Pages{ByNode: nodes{0: 1, 1: 1}}, balancing, false, "balancing"},
		{remote, Pages{ByNode: nodes{1: 1000}, HugeWanted: 1000}, nil, false, "they are off"},
		{remote, Pages{ByNode: nodes{1: 1000}, HugeWanted: 1000, Huge: 500}, hugeOn, false, "only 50% of the memory got huge pages"},
	} {
		got := strings.Join(test.b.warnings(test.host.Tree(), test.pages), "\n")
		if err := test.b.Check(test.pages); (err != nil) != test.wrong || !strings.Contains(got, test.warning) || (got == "") != (test.warning == "") {
			t.Errorf("%s with %+v: got %v and %q, want %q", test.b.Placement, test.pages, err, got, test.warning)
		}
	}
}
