package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeCluster returns a cluster that a script has filled, without PostgreSQL.
func fakeCluster(t *testing.T, script string) *Cluster {
	t.Helper()
	scratch, err := NewScratch(t.Context(), "")
	must(t, err)
	t.Cleanup(func() { must(t, scratch.Close()) })
	c := scratch.newCluster("")
	must(t, scratch.shell(t.Context(), `mkdir -p "$1/base/5" "$1/pg_tblspc"; cd "$1";`+script, c.Dir))
	return c
}

func TestEvictAndPreloadMoveOnlyTheClustersFiles(t *testing.T) {
	c := fakeCluster(t, `head -c 1048576 /dev/zero >base/5/16384.1; echo catalog >base/5/1259
		echo other >../other; ln -s ../../../other base/5/16385`)
	if !c.scratch.CanEvict() {
		testbed.Skip(t, "needs TMPDIR on a disk")
	}
	wantCached := func(share int) {
		t.Helper()
		cached, total, err := c.CachedPages()
		if err != nil || total != 1<<20/os.Getpagesize() || cached != share*total {
			t.Errorf("%d of %d pages are cached, want %d%%; %v", cached, total, 100*share, err)
		}
	}
	must(t, c.Evict())
	wantCached(0)
	if other, err := c.mincore("../other"); err != nil || other[0]&1 == 0 {
		t.Errorf("a file outside the cluster was evicted; %v", err)
	}
	must(t, c.Preload(t.Context(), numa.Binding{}))
	wantCached(1)
}

func TestRestoreUndoesEveryChangeAndCopiesNothingElse(t *testing.T) {
	original := fakeCluster(t, `for name in kept written removed renamed truncated; do echo $name >base/5/$name; done
		mkdir empty; ln -s base link`)
	snapshot, err := original.Snapshot(t.Context())
	must(t, err)
	c, err := snapshot.Clone(t.Context())
	must(t, err)
	kept, err := c.open("base/5/kept") // While it is open, a new file cannot reuse its inode.
	must(t, err)
	defer kept.Close()

	must(t, c.scratch.shell(t.Context(), `cd "$1"; rmdir empty; rm link; mkdir -p new/folder; cd base/5
		echo WRITTEN >written; rm removed; mv renamed other; : >truncated; echo new >new`, c.Dir))
	c.restored = false
	must(t, c.Restore(t.Context()))

	must(t, c.scratch.shell(t.Context(), `diff -r "$1" "$2"; test -L "$2/link"`, original.Dir, c.Dir))
	before, _ := kept.Stat()
	if after, _ := os.Stat(filepath.Join(c.Dir, "base/5/kept")); !os.SameFile(before, after) {
		t.Error("an unchanged file was copied again")
	}
}

func TestAnInterruptLetsAProgramEndItsOwnChildren(t *testing.T) {
	scratch, err := NewScratch(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer scratch.Close()
	exists := func(name string) bool {
		_, err := scratch.root.Stat(name)
		return err == nil
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for !exists("started") && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		interrupt()
	}()
	_, _ = scratch.run(ctx, "/bin/sh", "-c", `trap 'touch told' TERM
		(touch started; until test -e told; do sleep 0.01; done; touch finished) & wait; wait`)
	if !exists("finished") {
		t.Error("the child was ended too")
	}
}

func TestVersionsSortByNumber(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for _, version := range []string{"18", "15", "9.6"} {
		want = append(want, filepath.Join(dir, version, "bin/postgres"))
		if err := os.MkdirAll(want[len(want)-1], 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if got := newestFirst(dir + "/*/bin/postgres"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
