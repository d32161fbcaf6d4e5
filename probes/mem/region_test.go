package mem

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
	"github.com/cacheprof/cacheprof/probes/numa"
)

func local(t *testing.T) numa.Binding {
	t.Helper()
	b, err := numa.Resolve(numa.Local, -1)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRegionCountsOnlyItsOwnWrittenPages(t *testing.T) {
	b := local(t)
	var regions [2]*Region
	for i := range regions {
		r, err := Alloc(b, 100*basePage-1)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		if err := r.SmallPages(); err != nil || address(r.Bytes)%uint64(sysfs.Host.HugePageSize()) != 0 {
			t.Fatalf("at %#x: %v", address(r.Bytes), err)
		}
		for page := range int64(60) {
			r.Bytes[page*basePage] = 1
		}
		regions[i] = r
	}

	pages, err := regions[0].Pages()
	if err != nil || pages.Total() != 60 || pages.ByNode[b.Nodes[0]] != 60 || b.Check(pages) != nil {
		t.Errorf("got %+v, %v", pages, err)
	}
	start := address(regions[0].Bytes)
	if nodes, err := NodesOf(os.Getpid(), []uint64{start, start + uint64(99*basePage)}); err != nil || !slices.Equal(nodes, []int{b.Nodes[0], -1}) {
		t.Errorf("a written and an unwritten page are on nodes %v, %v", nodes, err)
	}
	if all, err := Mappings(os.Getpid()); err != nil || Sum(all).Total() < 120 {
		t.Errorf("the process has %+v, %v", Sum(all), err)
	}
}

func TestAllocRefusesWhatCannotFit(t *testing.T) {
	if _, err := Alloc(local(t), 1<<50); !errors.Is(err, numa.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
