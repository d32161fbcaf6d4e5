package symbols

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestFind(t *testing.T) {
	c := open(t, testbed.CC(t, testbed.Native, "testdata/shapes.c"))
	cpp := open(t, testbed.CC(t, testbed.Native, "testdata/classes.cc"))
	self, err := os.Executable()
	must(t, err)
	golang := open(t, self)
	for _, test := range []struct {
		table *Table
		name  string
		want  int
	}{
		{c, "hidden", 1}, // and not its cold part
		{c, "specialised", 1},
		{c, "innermost", 0},
		{c, "puts", 0},
		{c, "", 0},
		{cpp, "store::insert", 2},
		{cpp, "store::insert(long)", 1},
		{cpp, "_ZN5store6insertEl", 1},
		{cpp, "store::Heap::scan", 2},
		{cpp, "store::Heap<int>::scan", 1},
		{cpp, "insert", 0},
		{golang, "os.(*File).Read", 1},
		{golang, "runtime.newproc", 1}, // and not its wrapper for assembly
	} {
		probes, err := test.table.Find(test.name)
		if err != nil || len(probes) != test.want {
			t.Errorf("Find(%q) = %v, %v; want %d probes", test.name, probes, err, test.want)
		}
		for _, probe := range probes {
			addr, _ := test.table.file.Address(probe.Offset)
			if frames := test.table.at(addr); frames[len(frames)-1].Name != probe.Name {
				t.Errorf("the probe %v is in %v", probe, frames)
			}
		}
	}
}

func TestFindRefusesIndirectFunctions(t *testing.T) {
	libc := open(t, strings.TrimSpace(run(t, "gcc", "-print-file-name=libc.so.6")))
	if _, err := libc.Find("strlen"); err == nil || !strings.Contains(err.Error(), "implementations") {
		t.Errorf("got error %v", err)
	}
}

func TestFindSkipsTheGlobalEntryOfPPC64(t *testing.T) {
	program := testbed.CC(t, testbed.PPC64LE, "testdata/shapes.c")
	table := open(t, program)
	probes, err := table.Find("hidden")
	must(t, err)
	if got, _ := table.file.Address(probes[0].Offset); got != code(t, program, "hidden")[0]+8 {
		t.Errorf("the probe is at %#x, not two instructions into the function", got)
	}
}

func TestGoProbesComeBeforeTheFrame(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	table := open(t, self)
	checked := 0
	for f := range table.file.Go().All() {
		addr := table.pastStackCheck(f)
		if size, ok := f.FrameSize(addr); addr == 0 || ok && size != 0 {
			t.Errorf("%s: the probe at %#x is inside a frame of %d bytes", f.Name(), addr, size)
		}
		if addr > f.Entry {
			checked++
		}
	}
	if checked < 1000 {
		t.Errorf("only %d probes come after a stack check", checked)
	}
}

func TestNear(t *testing.T) {
	tables := []*Table{
		open(t, testbed.CC(t, testbed.Native, "testdata/shapes.c")),
		open(t, testbed.CC(t, testbed.Native, "testdata/classes.cc")),
	}
	for name, want := range map[string][]string{
		"exproted":    {"exported"},
		"HIDDEN":      {"hidden"},
		"specialized": {"specialised"},
		"scan":        {"store::Heap<int>::scan", "store::Heap<long>::scan"},
		"vacuum":      nil,
	} {
		if got := Near(name, tables...); !slices.Equal(got, want) {
			t.Errorf("Near(%q) = %q, want %q", name, got, want)
		}
	}
}
