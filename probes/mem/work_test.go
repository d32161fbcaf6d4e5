package mem

import (
	"testing"

	"github.com/cacheprof/cacheprof/probes/numa"
)

func TestChainVisitsEveryLinkOnceALap(t *testing.T) {
	region, err := Alloc(numa.Binding{}, 300*Apart)
	if err != nil {
		t.Fatal(err)
	}
	defer region.Close()
	chain := NewChain(region.Bytes, Apart)
	visited, inOrder := map[int]bool{}, 0
	for load := range chain.Links {
		visited[chain.Chase(load)] = true
		if chain.Chase(load+1) == chain.Chase(load)+1 {
			inOrder++
		}
	}
	if len(visited) != 300 || chain.Chase(300) != 0 || inOrder > 10 {
		t.Errorf("a lap visits %d of 300 links, %d in order, and ends on link %d", len(visited), inOrder, chain.Chase(300))
	}
}
