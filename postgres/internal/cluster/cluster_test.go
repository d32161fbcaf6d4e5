package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// isCached asks the kernel about a file's first page.
func isCached(t *testing.T, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(page) }()
	var resident byte
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), 1, uintptr(unsafe.Pointer(&resident))); errno != 0 {
		t.Fatal(errno)
	}
	return resident&1 != 0
}

func TestEvictDropsOnlyTheClustersFiles(t *testing.T) {
	scratch, err := NewScratch(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer scratch.Close()
	c := scratch.next("")
	own, other := filepath.Join(c.Dir, "base", "table"), filepath.Join(scratch.dir, "other")
	for _, err := range []error{
		os.MkdirAll(filepath.Dir(own), 0o700), os.WriteFile(own, make([]byte, 1<<16), 0o600), os.WriteFile(other, make([]byte, 1<<16), 0o600),
		os.Symlink("../other", filepath.Join(c.Dir, "link")), c.Evict(),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if own, other := isCached(t, own), isCached(t, other); own != scratch.InMemory() || !other {
		t.Errorf("in the page cache: the cluster's file %v, another %v", own, other)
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
