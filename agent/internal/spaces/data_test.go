package spaces

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// The model has the name and the offset of each byte.
func TestRegionsAgreeWithAModel(t *testing.T) {
	const size = 64
	type place struct {
		name   string
		offset uint64
	}
	type process struct {
		regions
		model [size]place
	}
	random := rand.New(rand.NewPCG(1, 2))
	processes := []*process{{}}
	for step := range 400 {
		p := processes[random.IntN(len(processes))]
		if step%40 == 39 {
			processes = append(processes, &process{p.fork(), p.model})
		}
		start := random.Uint64N(size)
		added := region{start: start, end: min(start+1+random.Uint64N(12), size), offset: 100, path: strconv.Itoa(step)}
		p.add(added)
		for address := added.start; address < added.end; address++ {
			p.model[address] = place{added.path, added.offset + address - start}
		}

		for _, p := range processes {
			for address := range uint64(size) {
				var got place
				if r := p.find(address); r != nil {
					got = place{r.path, r.offset + address - r.start}
				}
				if got != p.model[address] {
					t.Fatalf("step %d: %d is in %v, want %v", step, address, got, p.model[address])
				}
			}
		}
	}
}

func TestRegionNames(t *testing.T) {
	for kernels, want := range map[string]string{
		"": Anon, "//anon": Anon, "[heap]": Heap, "/dev/zero (deleted)": Shared, "/anon_hugepage (deleted)": Shared,
		"/SYSV0000162e (deleted)": "SYSV0000162e", "/data/base/16384": "16384", "/tmp/\xff": "?",
	} {
		if got := regionName(kernels); got != want {
			t.Errorf("%q is named %q, want %q", kernels, got, want)
		}
	}
}
