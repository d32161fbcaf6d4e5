package numa

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func local(t *testing.T, cpu int) Binding {
	t.Helper()
	b, err := Resolve(Local, cpu)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestStartPinsTheChildAlone(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b, before := local(t, local(t, -1).CPU), sysfs.Affinity()

	var out strings.Builder
	cmd := exec.Command("grep", "Cpus_allowed_list", "/proc/self/status")
	cmd.Stdout = &out
	if err := errors.Join(b.Start(cmd), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", b.CPU); out.String() != want || !slices.Equal(sysfs.Affinity(), before) {
		t.Errorf("the child has %q, and this thread went from CPUs %v to %v", out.String(), before, sysfs.Affinity())
	}
}

func TestRegionCountsOnlyItsOwnWrittenPages(t *testing.T) {
	b := local(t, -1)
	var regions [2]*Region
	for i := range regions {
		r, err := b.Alloc(100*basePage - 1)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		if err := r.SmallPages(); err != nil || address(r.Bytes)%uint64(hugePage()) != 0 {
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
	if all, err := ProcessPages(os.Getpid()); err != nil || all.Total() < 120 {
		t.Errorf("the process has %+v, %v", all, err)
	}
}

func TestAllocRefusesWhatCannotFit(t *testing.T) {
	if _, err := local(t, -1).Alloc(1 << 50); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
