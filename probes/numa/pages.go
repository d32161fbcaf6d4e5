package numa

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/topology"
)

var basePage = int64(os.Getpagesize())

// Pages is what the kernel says of some resident memory. Every figure counts base pages.
type Pages struct {
	ByNode map[int]int64 `json:"by_node"`
	// Cached is the part of ByNode that is programs, libraries and files on disk, in the page cache.
	// Data in tmpfs is not part of it.
	Cached map[int]int64 `json:"cached,omitempty"`
	// Huge lie in huge pages, and HugeWanted should.
	Huge       int64 `json:"huge,omitempty"`
	HugeWanted int64 `json:"huge_wanted,omitempty"`
}

// Total returns the number of pages on all nodes.
func (p Pages) Total() (total int64) {
	for _, n := range p.ByNode {
		total += n
	}
	return total
}

const (
	// strayShare is the share of the pages that may lie on other nodes.
	strayShare = 0.01
	// unevenShare is how far a node may be from its part of an interleave, beyond one huge page.
	unevenShare = 0.1
	// cacheShare is the share of the pages that may be files cached elsewhere, as libraries usually are.
	cacheShare = 0.1
	// programBytes is how much of a program's code and data may lie anywhere, whatever its share.
	programBytes = 4 << 20
	// hugeShare is the least share of HugeWanted that must be in huge pages.
	hugeShare = 0.9
)

// Check returns an error if the pages are not where b puts them. It ignores the page
// cache, which no policy moves. [Binding.Warnings] covers that.
func (b Binding) Check(p Pages) error {
	if len(b.Nodes) == 0 {
		return nil
	}
	own := Pages{ByNode: maps.Clone(p.ByNode)}
	for node, n := range p.Cached {
		own.ByNode[node] -= n
	}
	total := float64(own.Total())
	// A mapping counts as cached or not as a whole, so some cached pages are among a program's own.
	slack := min(Pages{ByNode: p.Cached}.Total(), programBytes/basePage)
	if stray, where := b.elsewhere(own.ByNode); stray > strayShare*total+float64(slack) {
		return fmt.Errorf("%.0f%% of the pages are on %s, but %s means %s",
			100*stray/total, where, b.Placement, topology.Name(b.Nodes))
	}

	fair := total / float64(len(b.Nodes))
	tolerance := unevenShare*fair + float64(sysfs.Host.HugePageSize()/basePage)
	for _, node := range b.Nodes {
		if n := float64(own.ByNode[node]); math.Abs(n-fair) > tolerance {
			return fmt.Errorf("node %d has %.0f%% of the pages, but %s means equal parts on %s: "+
				"a node may be short of free memory", node, 100*n/total, b.Placement, topology.Name(b.Nodes))
		}
	}
	return nil
}

// elsewhere counts the pages outside b's nodes, and names where they are.
func (b Binding) elsewhere(byNode map[int]int64) (pages float64, where string) {
	var nodes []int
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		if byNode[node] > 0 && !slices.Contains(b.Nodes, node) {
			pages += float64(byNode[node])
			nodes = append(nodes, node)
		}
	}
	return pages, topology.Name(nodes)
}

// Warnings says what kept these pages from being placed as b asks, and how to fix it.
func (b Binding) Warnings(p Pages) []string { return b.warnings(sysfs.Host, p) }

func (b Binding) warnings(tree sysfs.Tree, p Pages) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if b.Note != "" {
		warn("%s", b.Note)
	}
	if share := b.misplacedCache(p); share > cacheShare {
		warn("%.0f%% of the pages are mapped files that the page cache holds where %s would not put them: "+
			"evict them first (dd if=FILE iflag=nocache count=0)", 100*share, b.Placement)
	}
	misplaced := b.Check(p)
	if misplaced != nil {
		warn("%v (shared memory and tmpfs, like the page cache, stay where they were first written)", misplaced)
	}
	// Balancing leaves alone the memory that has a policy, unless the program has set its own.
	balancing, _ := tree.Int("proc/sys/kernel/numa_balancing")
	freeToMove := len(b.Nodes) == 0 && len(tree.List(sysfs.Nodes+"/has_memory")) > 1
	if balancing != 0 && (misplaced != nil || freeToMove) {
		warn("automatic NUMA balancing is on, and may have moved pages during the run: " +
			"choose a --placement, or sysctl kernel.numa_balancing=0")
	}
	if float64(p.Huge) < hugeShare*float64(p.HugeWanted) {
		fix := "free memory is fragmented: echo 1 > /proc/sys/vm/compact_memory"
		if mode := tree.Choice(sysfs.HugePages + "/enabled"); mode != "always" && mode != "madvise" {
			fix = "they are off: echo madvise > /" + sysfs.HugePages + "/enabled"
		}
		warn("only %.0f%% of the memory got huge pages, so TLB misses weigh more; %s",
			100*float64(p.Huge)/float64(p.Total()), fix)
	}
	return warnings
}

// misplacedCache returns the share of all pages that are cached files beyond their node's fair part.
func (b Binding) misplacedCache(p Pages) float64 {
	cached := Pages{ByNode: p.Cached}.Total()
	if len(b.Nodes) == 0 || cached*basePage <= programBytes {
		return 0
	}
	misplaced := cached
	for _, node := range b.Nodes {
		misplaced -= min(p.Cached[node], cached/int64(len(b.Nodes)))
	}
	return float64(misplaced) / float64(p.Total())
}
