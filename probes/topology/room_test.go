package topology

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func TestFits(t *testing.T) {
	for _, test := range []struct {
		more  sysfs.Files
		nodes []int
		gib   int64
		want  string
	}{
		{nil, []int{1}, 3, ""},
		{nil, []int{1}, 4, "node 1 has room for 3.7 GiB, and 4.0 GiB are needed"},
		{nil, []int{0, 1}, 6, ""},
		{sysfs.Files{sysfs.Nodes + "/node1/meminfo": "Node 1 MemTotal: 8388608 kB\nNode 1 Inactive(file): 7340032 kB"}, []int{1}, 6, ""},
		{sysfs.Files{"proc/meminfo": "MemAvailable: 1048576 kB"}, nil, 2, "this host has room for 1.0 GiB"},
		{sysfs.Files{
			"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "max",
			"sys/fs/cgroup/a/memory.max": "3221225472", "sys/fs/cgroup/a/memory.stat": "anon 1073741824\nfile 2147483648\nshmem 1073741824",
		}, nil, 2, "cgroup has room for 1.0 GiB"},
		{sysfs.Files{"proc/self/cgroup": "4:memory:/a", "sys/fs/cgroup/memory/memory.limit_in_bytes": "1073741824"}, nil, 2, "cgroup has room"},
	} {
		files := sysfs.TwoSockets()
		maps.Copy(files, test.more)
		err := Of(files.Tree()).Fits(test.nodes, test.gib<<30)
		if (err == nil) != (test.want == "") || err != nil && (!errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%d GiB on %v: got %v, want %q", test.gib, test.nodes, err, test.want)
		}
	}
}
