package mem

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cacheprof/cacheprof/probes/numa"
)

const (
	numaMaps = `1000 bind:1 file=/lib/a\040N7\0759.so anon=1 mapped=30 mapmax=9 N0=30 kernelpagesize_kB=64
2000 interleave:0,252 anon=64 dirty=64 N0=32 N252=32 kernelpagesize_kB=64
3000 bind:1 file=/dev/zero\040(deleted) dirty=5 N1=5 kernelpagesize_kB=64
4000 prefer (many):0-1 file=/anon_hugepage\040(deleted) huge dirty=2 N1=2 kernelpagesize_kB=2048
5000 default
`
	smaps = `1000-2000 r-xp 00000000 fe:00 12     /lib/a N7=9.so
KernelPageSize:       64 kB
Rss:                1920 kB
2000-3000 rw-p 00000000 00:00 0 
KernelPageSize:       64 kB
AnonHugePages:      2048 kB
3000-4000 rw-s 00000000 00:01 7      /dev/zero (deleted)
KernelPageSize:       64 kB
4000-5000 rw-s 00000000 00:0f 8      /anon_hugepage (deleted)
KernelPageSize:     2048 kB
`
)

func TestMappingsAreCountedInBasePages(t *testing.T) {
	const base = 64 << 10
	type nodes = map[int]int64
	want := []Mapping{
		{0x1000, 0x2000, "/lib/a N7=9.so", false, base, numa.Pages{ByNode: nodes{0: 30}, Cached: nodes{0: 30}}},
		{0x2000, 0x3000, "", false, base, numa.Pages{ByNode: nodes{0: 32, 252: 32}, Huge: 32}},
		{0x3000, 0x4000, "/dev/zero (deleted)", true, base, numa.Pages{ByNode: nodes{1: 5}}},
		{0x4000, 0x5000, "/anon_hugepage (deleted)", true, 2 << 20, numa.Pages{ByNode: nodes{1: 64}, Huge: 64}},
	}
	if diff := cmp.Diff(want, parseSmaps(smaps, parseNUMAMaps(numaMaps, base), base), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if got := parseSmaps(smaps, nil, base)[0].Pages; got.ByNode[0] != 30 {
		t.Errorf("without NUMA support, got %+v", got)
	}
}

func FuzzMappings(f *testing.F) {
	f.Add(smaps, numaMaps)
	f.Fuzz(func(t *testing.T, smaps, numaMaps string) {
		for _, m := range parseSmaps(smaps, parseNUMAMaps(numaMaps, 4096), 4096) {
			if len(m.Pages.Cached) > len(m.Pages.ByNode) {
				t.Errorf("got %+v", m)
			}
		}
	})
}
