package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func isCached(t *testing.T, path string) bool {
	out, err := exec.Command("fincore", "--noheadings", "--raw", "--output=PAGES", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out) != "0\n"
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
