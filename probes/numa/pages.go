package numa

import (
	"os"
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
