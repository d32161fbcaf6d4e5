// Package mem allocates memory under a placement, and asks the kernel where pages are.
package mem

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/numa"
)

var basePage = int64(os.Getpagesize())

// Add counts the pages of q into p.
func Add(p *numa.Pages, q numa.Pages) {
	if p.ByNode == nil {
		p.ByNode, p.Cached = map[int]int64{}, map[int]int64{}
	}
	for node, n := range q.ByNode {
		p.ByNode[node] += n
	}
	for node, n := range q.Cached {
		p.Cached[node] += n
	}
	p.Huge += q.Huge
}

// Mapping is one range of a process's memory.
type Mapping struct {
	Start, End uint64
	Path       string
	Shared     bool
	PageSize   int64 // above the base size only in hugetlbfs; transparent huge pages show in Pages.Huge
	Pages      numa.Pages
}

// ProcessPages says where a process's memory is. It is cheaper than [Mappings],
// and does not see transparent huge pages.
func ProcessPages(pid int) (numa.Pages, error) {
	placed, err := readNUMAMaps(pid)
	var pages numa.Pages
	for _, p := range placed {
		Add(&pages, p)
	}
	return pages, err
}

// Mappings says where each of a process's mappings is.
func Mappings(pid int) ([]Mapping, error) {
	smaps, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	if err != nil {
		return nil, err
	}
	placed, err := readNUMAMaps(pid)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseSmaps(string(smaps), placed, basePage), nil
}

func readNUMAMaps(pid int) (map[uint64]numa.Pages, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/numa_maps", pid))
	if err != nil {
		return nil, err
	}
	return parseNUMAMaps(string(text), basePage), nil
}

// parseNUMAMaps returns the pages of each mapping by its start. The kernel
// escapes spaces and equals signs in file names, so no name can pose as a field.
func parseNUMAMaps(text string, base int64) map[uint64]numa.Pages {
	placed := map[uint64]numa.Pages{}
	for line := range strings.Lines(text) {
		first, rest, _ := strings.Cut(line, " ")
		start, err := strconv.ParseUint(first, 16, 64)
		if err != nil {
			continue
		}
		p, scale, copies, file := numa.Pages{ByNode: map[int]int64{}}, int64(1), int64(0), false
		for field := range strings.FieldsSeq(rest) {
			key, value, _ := strings.Cut(field, "=")
			switch {
			case key == "file":
				file = !isSharedMemory(value)
			case key == "anon":
				copies, _ = strconv.ParseInt(value, 10, 64)
			case key == "kernelpagesize_kB":
				scale = max(sysfs.Bytes(value)/base, 1)
			case strings.HasPrefix(key, "N"):
				if node, err := strconv.Atoi(key[1:]); err == nil {
					p.ByNode[node], _ = strconv.ParseInt(value, 10, 64)
				}
			}
		}
		for node := range p.ByNode {
			p.ByNode[node] *= scale
		}
		if scale > 1 {
			p.Huge = p.Total()
		} else if file && copies <= p.Total()/2 { // private copies of a file's pages follow the policy
			p.Cached = p.ByNode
		}
		placed[start] = p
	}
	return placed
}

// isSharedMemory knows the names that the kernel gives to shared memory without a file.
func isSharedMemory(path string) bool {
	return strings.HasPrefix(path, "/dev/zero") || strings.HasPrefix(path, "/SYSV") || strings.HasPrefix(path, "/memfd:")
}

// parseSmaps joins smaps with numa_maps, which is nil on a kernel without NUMA support.
func parseSmaps(text string, placed map[uint64]numa.Pages, base int64) []Mapping {
	var mappings []Mapping
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, " ")
		if from, to, ok := strings.Cut(key, "-"); ok {
			var m Mapping
			m.Start, _ = strconv.ParseUint(from, 16, 64)
			m.End, _ = strconv.ParseUint(to, 16, 64)
			// Permissions, offset, device, inode and path.
			if fields := strings.SplitN(value, " ", 5); len(fields) == 5 {
				m.Shared, m.Path = strings.HasSuffix(fields[0], "s"), strings.TrimSpace(fields[4])
			}
			m.Pages = placed[m.Start]
			mappings = append(mappings, m)
		}
		if len(mappings) == 0 {
			continue
		}
		switch m := &mappings[len(mappings)-1]; key {
		case "KernelPageSize:":
			m.PageSize = sysfs.Bytes(value)
		case "AnonHugePages:", "ShmemPmdMapped:", "FilePmdMapped:":
			m.Pages.Huge += sysfs.Bytes(value) / base
		case "Rss:":
			if placed == nil {
				m.Pages.ByNode = map[int]int64{0: sysfs.Bytes(value) / base}
			}
		}
	}
	return mappings
}

// NodesOf returns the node of the page at each address of a process, or -1 where none is resident.
func NodesOf(pid int, addresses []uint64) ([]int, error) {
	status := make([]int32, len(addresses))
	// Without target nodes, move_pages moves nothing and only reports.
	_, _, errno := unix.Syscall6(unix.SYS_MOVE_PAGES, uintptr(pid), uintptr(len(addresses)),
		uintptr(unsafe.Pointer(unsafe.SliceData(addresses))), 0, uintptr(unsafe.Pointer(unsafe.SliceData(status))), 0)
	if errno != 0 {
		return nil, fmt.Errorf("find the pages of process %d: %w", pid, errno)
	}
	nodes := make([]int, len(status))
	for i, s := range status {
		nodes[i] = max(int(s), -1)
	}
	return nodes, nil
}
