package topology

import (
	"math"
	"path"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Fits says why that many more bytes on some nodes would bring the OOM killer, if they would.
// The error is an [ErrUnavailable].
func (h Host) Fits(nodes []int, bytes int64) error {
	refuse := func(who string, room, need int64) error {
		return Unavailablef("%s has room for %s, and %s are needed: use less data, or free some memory",
			who, humanize.IBytes(uint64(max(room, 0))), humanize.IBytes(uint64(need)))
	}
	if len(h.Nodes) > 1 {
		for _, node := range nodes {
			if room, share := h.room(node), bytes/int64(len(nodes)); share > room {
				return refuse(Name([]int{node}), room, share)
			}
		}
	}
	if room := sysfs.Bytes(h.Tree.Fields("proc/meminfo")["MemAvailable"]); bytes > room {
		return refuse("this host", room, bytes)
	}
	if room := cgroupRoom(h.Tree); bytes > room {
		return refuse("this process's memory cgroup", room, bytes)
	}
	return nil
}

// room estimates what MemAvailable would be for one node, for which the kernel has no such figure.
func (h Host) room(node int) int64 {
	info := h.meminfo(node)
	reclaimable := info["Active(file)"] + info["Inactive(file)"] + info["SReclaimable"]/2
	// The kernel keeps its watermarks free, and page tables need room too.
	reserve := min(16<<20+info["MemTotal"]/32, 1<<30)
	return info["MemFree"] + reclaimable - reserve
}

// memoryController names the files and memory.stat fields of one version of cgroups.
type memoryController struct{ root, limit, anonymous, shared string }

// memoryControllers is by the controller's name in /proc/self/cgroup, which is empty in version 2.
var memoryControllers = map[string]memoryController{
	"":       {"sys/fs/cgroup", "memory.max", "anon", "shmem"},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss", "total_shmem"},
}

// cgroupRoom returns the least that a memory limit above this process still allows.
func cgroupRoom(tree sysfs.Tree) int64 {
	room := int64(math.MaxInt64)
	for line := range strings.Lines(tree.Text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		name, group, _ := strings.Cut(rest, ":")
		c, ok := memoryControllers[name]
		if !ok {
			continue
		}
		for dir := path.Join(c.root, group); strings.HasPrefix(dir, c.root); dir = path.Dir(dir) {
			if limit, ok := tree.Int(path.Join(dir, c.limit)); ok {
				// The page cache can be dropped, but not the shared memory in it, such as a database's buffers.
				stat := tree.Text(dir + "/memory.stat")
				room = min(room, limit-statValue(stat, c.anonymous)-statValue(stat, c.shared))
			}
		}
	}
	return room
}

func statValue(stat, key string) int64 {
	for line := range strings.Lines(stat) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), key+" "); ok {
			n, _ := strconv.ParseInt(value, 10, 64)
			return n
		}
	}
	return 0
}
