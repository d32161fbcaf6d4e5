// Package mem allocates memory under a placement, and asks the kernel where pages are.
package mem

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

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

// Sum adds up the mappings of one or more processes, and counts a page that they share once.
//
// The kernel does not say which pages are the same. But the proportional sizes of all mappings of
// some memory add up to its size, or to less if processes outside the list map it too. It is also
// no smaller than its largest mapping.
func Sum(mappings []Mapping) (sum numa.Pages) {
	type memory struct {
		file     fileID
		position uint64 // the offset in the file, or without one the address, which fork keeps
	}
	sharers := map[memory][]Mapping{}
	for _, m := range mappings {
		key := memory{m.file, m.offset}
		if m.file == (fileID{}) {
			key.position = m.Start
		}
		sharers[key] = append(sharers[key], m)
	}
	for _, group := range sharers {
		var pages numa.Pages
		var proportional, largest float64
		for _, m := range group {
			Add(&pages, m.Pages)
			proportional += m.proportional
			largest = max(largest, float64(m.Pages.Total()))
		}
		if total := float64(pages.Total()); total > 0 {
			Add(&sum, scale(pages, min(max(proportional, largest)/total, 1)))
		}
	}
	return sum
}

// scale multiplies every count, and changes the maps of p.
func scale(p numa.Pages, factor float64) numa.Pages {
	times := func(n int64) int64 { return int64(math.Round(float64(n) * factor)) }
	for _, byNode := range []map[int]int64{p.ByNode, p.Cached} {
		for node, n := range byNode {
			byNode[node] = times(n)
		}
	}
	p.Huge = times(p.Huge)
	return p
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
