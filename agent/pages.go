package agent

import (
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// largestPages says where the memory of a process and its descendants was when they had most of
// it. It must look while they run, since nothing is left to ask after an exit. Asking for nodes
// walks the page tables, so it watches the resident size, and asks only when that has grown.
func largestPages(family *proctree.Family, exited <-chan struct{}) numa.Pages {
	var (
		largest         numa.Pages
		start           = time.Now()
		cost            time.Duration // of the last look
		previous, asked int           // resident sizes
	)
	for {
		// Looks are frequent while the command may yet be a short one, and then take a small part of the time.
		const duty = 1000
		select {
		case <-exited:
			return largest
		case <-time.After(time.Millisecond + min(time.Since(start)/8, duty*cost)):
		}
		began := time.Now()
		members := family.Members()
		resident := residentSize(members)
		cost = time.Since(began)

		settled := resident == previous && resident > asked+asked/50
		if settled || resident > asked+asked/4 {
			asked = resident
			if pages := familyPages(members); pages.Total() > largest.Total() {
				largest = pages
			}
		}
		previous = resident
	}
}

func residentSize(pids []int) (pages int) {
	for _, pid := range pids {
		pages += proctree.Stat(pid).Resident
	}
	return pages
}

func familyPages(pids []int) (sum numa.Pages) {
	for _, pid := range pids {
		pages, _ := mem.ProcessPages(pid) // one that has gone has none
		mem.Add(&sum, pages)
	}
	return sum
}
