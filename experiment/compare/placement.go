package compare

import (
	"fmt"
	"os"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/probes/topology"
)

var hasSeveralNodes = sync.OnceValue(func() bool { return len(topology.Read().Nodes) > 1 })

// placeFiles moves the cached pages of the arm's files to the binding's nodes. A memory policy
// would leave them wherever they were first read. It returns how many bytes of data stay elsewhere.
func (a *arm) placeFiles(binding numa.Binding) (misplacedBytes int64) {
	if len(binding.Nodes) == 0 || !hasSeveralNodes() {
		return 0
	}
	for path, used := range a.files {
		misplacedBytes += min(mem.PlaceFile(path, binding.Nodes), used)
	}
	return misplacedBytes
}

// checkPlacement says how the arm's memory or files are not where the binding puts them.
func (a *arm) checkPlacement(binding numa.Binding, misplacedBytes int64) error {
	pages := a.pages[binding.Placement]
	used := pages.Total() * int64(os.Getpagesize())
	// A few huge pages in separate mappings can fall unevenly although the kernel does interleave them.
	const fewHugePages = 128 << 20
	mayBeUneven := len(binding.Nodes) > 1 && pages.Huge > 0 && used < fewHugePages
	if err := binding.Check(pages); err != nil && !mayBeUneven {
		return err
	}
	for _, bytes := range a.files {
		used += bytes
	}
	const negligible = 4 << 20 // locale data and the like, which other processes hold in place
	if misplacedBytes > negligible && misplacedBytes > used/10 {
		return fmt.Errorf("%s of its files could not be moved to where %s puts memory; stop whatever else maps them, "+
			"run as root or as their owner, or use --placement default",
			humanize.IBytes(uint64(misplacedBytes)), binding.Placement)
	}
	return nil
}
