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
func (t Host) Fits(nodes []int, bytes int64) error {
	refuse := func(who string, room, need int64) error {
		return Unavailablef("%s has room for %s, and %s are needed: use less data, or free some memory",
			who, humanize.IBytes(uint64(max(room, 0))), humanize.IBytes(uint64(need)))
	}
	if len(t.Nodes) > 1 {
		for _, node := range nodes {
			if room, share := t.room(node), bytes/int64(len(nodes)); share > room {
				return refuse(Name([]int{node}), room, share)
			}
		}
	}
	if room := sysfs.Bytes(t.Tree.Fields("proc/meminfo")["MemAvailable"]); bytes > room {
		return refuse("this host", room, bytes)
	}
	if room := cgroupRoom(t.Tree); bytes > room {
		return refuse("this process's memory cgroup", room, bytes)
	}
	return nil
}

// room estimates what MemAvailable would be for one node, for which the kernel has no such figure.
func (t Host) room(node int) int64 {
	info := t.meminfo(node)
	reclaimable := info("Active(file)") + info("Inactive(file)") + info("SReclaimable")/2
	// The kernel keeps its watermarks free, and page tables need room too.
	reserve := min(16<<20+info("MemTotal")/32, 1<<30)
	return info("MemFree") + reclaimable - reserve
}

// cgroupRoom returns the least that a memory limit above this process still allows.
func cgroupRoom(tree sysfs.Tree) int64 {
	room := int64(math.MaxInt64)
	for line := range strings.Lines(tree.Text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		// Shared memory, such as a database's buffers, is filed with the page cache but cannot be dropped.
		root, limitFile, own, shared := "sys/fs/cgroup", "memory.max", "anon", "shmem"
		if controller == "memory" {
			root, limitFile, own, shared = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss", "total_shmem"
		} else if controller != "" {
			continue
		}
		for dir := path.Join(root, group); strings.HasPrefix(dir, root); dir = path.Dir(dir) {
			if limit, ok := tree.Int(path.Join(dir, limitFile)); ok {
				stat := tree.Text(dir + "/memory.stat")
				room = min(room, limit-statValue(stat, own)-statValue(stat, shared))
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
