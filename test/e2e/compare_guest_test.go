package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// The files are first written on node 0. The kernel cannot move the pages of a ramfs, and cacheprof
// leaves those that another process has mapped.
func TestGuestComparePlacesFiles(t *testing.T) {
	t.Parallel()
	const script = `
		mkdir ramfs && mount -t ramfs none ramfs
		for file in mapped read held ramfs/fixed; do taskset 1 dd if=/dev/zero of=$file bs=1M count=16; done
		compare() { out=$1; shift; cacheprof compare --cpu 0 -r 1 -N -o /out/$out "$@"; }
		compare moved --placement remote,interleave 'file_nodes map mapped /out/mapped' 'file_nodes read read /out/read' || exit
		file_nodes hold held /tmp/holding &
		until [ -s holding ]; do sleep 0.1; done
		compare held --placement remote 'file_nodes map held /dev/null' 'file_nodes read ramfs/fixed /dev/null'
		kill $!`
	files := []string{testbed.Cacheprof(t, testbed.AMD64), testbed.CC(t, testbed.AMD64, "testdata/file_nodes.c")}
	out := testbed.Guest{Arch: testbed.AMD64, Files: files}.Run(t, script).Succeeded(t).Out

	for _, name := range []string{"mapped", "read"} {
		// Each timed run notes how many of the file's 4,096 pages are on node 1.
		got := testbed.Capture(t, shell(`sort "$0"`, filepath.Join(out, name))).Stdout
		if got != "2048\n4096\n" {
			t.Errorf("%s: node 1 had %q", name, got)
		}
	}
	for _, row := range savedRun(t, filepath.Join(out, "moved")).Rows {
		if row.Placement == "remote" && strings.Contains(row.Arm, " map ") && row.PagesByNode[1] < 4096 {
			t.Errorf("%s has the pages %v", row.Arm, row.PagesByNode)
		}
	}
	for i, want := range []string{"pages are on node 0", "could not be moved"} {
		if row := savedRun(t, filepath.Join(out, "held")).Rows[i]; !strings.Contains(row.Error, want) {
			t.Errorf("%s has the error %q, want %q", row.Arm, row.Error, want)
		}
	}
}
