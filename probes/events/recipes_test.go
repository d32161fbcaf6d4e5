package events

import (
	"strings"
	"testing"
)

func TestRecipes(t *testing.T) {
	each := func(build func(int) machine, models ...int) (machines []machine) {
		for _, model := range models {
			machines = append(machines, build(model))
		}
		return machines
	}
	neoverse := func(part int) machine { return arm(part, neoverseEvents) }
	names := []string{llcLoads, llcMisses, localDRAM, remoteDRAM, prefetches, swFills, hwFills}
	tested := map[*recipe]bool{}

	for family, test := range map[string]struct {
		machines []machine
		want     string // for each of the names
	}{
		"Haswell-EP":     {each(intel, 0x3f, 0x4f, 0x56), "4:10d1p 4:20d1p 4:1d3p 4:34d3p - - 4:3024"},
		"Haswell":        {each(intel, 0x3c, 0x45, 0x46, 0x3d, 0x47), "4:10d1p 4:20d1p 4:1d3p - - - 4:3024"},
		"Skylake-SP":     {each(intel, 0x55), "4:10d1p 4:20d1p 4:1d3p 4:ed3p 4:f32 - 4:3824"},
		"Skylake":        {each(intel, 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6), "4:10d1p 4:20d1p 4:20d1p - 4:f32 - 4:3824"},
		"Ice Lake-SP":    {each(intel, 0x6a, 0x6c), "4:10d1p 4:20d1p 4:1d3p 4:ed3p 4:f32 4:2824 -"},
		"Ice Lake":       {each(intel, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7), "4:10d1p 4:20d1p 4:20d1p - 4:f32 4:2824 -"},
		"Rapids":         {each(intel, 0x8f, 0xcf, 0xad, 0xae), "4:10d1p 4:20d1p 4:1d3p 4:ed3p 4:f40 4:2824 4:3024"},
		"Sierra Forest":  {each(intel, 0xaf), "4:80d1 4:ffd3 4:1d3 4:ed3 - - -"},
		"Clearwater":     {each(intel, 0xdd), "4:80d1 4:ffd3 4:1d3 4:ed3 - - 4:4824"},
		"Alder Lake":     {each(hybrid, 0x97, 0x9a, 0xb7, 0xba, 0xbf), "10:4d1p+10:80d1p+4:10d1p 10:80d1p+4:20d1p 10:80d1p+4:1d3p - 4:f40 4:2824 4:3024"},
		"no small cores": {each(intel, 0x97), "4:10d1p 4:20d1p 4:1d3p - 4:f40 4:2824 4:3024"},
		"Meteor Lake":    {each(hybrid, 0xaa, 0xac), "10:80d1+4:10d1p 10:2d4+4:20d1p 10:2d4+4:1d3p - 4:f40 4:2824 4:3024"},
		"Zen 2":          {[]machine{amd(23, 0x31), amd(23, 0x71)}, "4:5a43 4:5843 4:843 4:5043 4:74b 4:5b59 4:5b5a"},
		"Zen 3":          {[]machine{amd(25, 0x01), amd(25, 0x21), amd(25, 0x50)}, "4:5e43 4:5c43 4:843 4:5043 4:74b 4:5f59 4:5f5a"},
		"Zen 4 and 5":    {[]machine{amd(25, 0x11), amd(25, 0xa0), amd(26, 0x02), amd(26, 0x11)}, "4:de43 4:dc43 4:843 4:5043 4:74b 4:df59 4:df5a"},
		"Neoverse":       {each(neoverse, 0xd0c, 0xd40, 0xd49, 0xd4f, 0xd83, 0xd84, 0xd8e), "8:36 8:37 - 8:31 - - -"},
		"Cobalt 100":     {[]machine{armBy(0x6d, 0xd49, neoverseEvents)}, "8:36 8:37 - 8:31 - - -"},
		"AmpereOne":      {[]machine{armBy(0xc0, 0xac3, ""), armBy(0xc0, 0xac4, "")}, "- - - - - - -"},
		"emulated N1":    {[]machine{arm(0xd0c, "cpu_cycles=0x0011")}, "- - - - - - -"},
		"POWER8":         {[]machine{power("POWER8E (raw)", "004b", "POWER8", 49)}, "4:200fe 4:300fe 4:2c048 4:3c04a+4:4c04c+4:4c04a 4:c898 - 4:d8b8"},
		"POWER9":         {[]machine{power("POWER9", "004e", "POWER9", 51)}, "4:200fe 4:300fe 4:2c048 4:3c04a+4:4c04c+4:4c04a 4:e880 - 4:20054"},
		"POWER10": {
			[]machine{power("POWER10 (architected)", "0080", "POWER10", 59), power("POWER9 (architected)", "0080", "POWER10", 59)},
			"4:200fe 4:300fe 4:94040000000c040 4:d4040000000c040+4:f4040000000c040+4:c0340000000c040+4:e0340000000c040 - - 4:1002c",
		},
		"no recipe": {
			[]machine{intel(0x3e), amd(23, 0x01), amd(26, 0x50), neoverse(0xd08), power("POWER9 (architected)", "0080", "ISAv3", 19)},
			"3:2 3:10002 3:6 3:10006 - - -",
		},
	} {
		for i, m := range test.machines {
			tested[m.recipe] = true
			var got []string
			for _, e := range m.named(names...) {
				got = append(got, attrs(e))
				switch {
				case e.Codes == nil && e.Check() == nil:
					t.Errorf("%s: %s is missing without a reason", family, e.Name)
				case e.Codes != nil && strings.Contains(e.Encoding(), "unchecked") != (family == "no recipe"):
					t.Errorf("%s: %s is described as %q", family, e.Name, e.Encoding())
				case e.HasAddress() != strings.Contains(attrs(e), "p"):
					t.Errorf("%s: only a precise event has an address, not %s", family, e.Name)
				}
			}
			if got := strings.Join(got, " "); got != test.want {
				t.Errorf("%s, machine %d:\n got %s\nwant %s", family, i, got, test.want)
			}
		}
	}
	for i := range recipes {
		if !tested[&recipes[i]] {
			t.Errorf("no machine uses the recipe for %s", recipes[i].name)
		}
	}
}

func TestTLBMissesArePageWalks(t *testing.T) {
	for want, m := range map[string]machine{
		"3:10003": intel(0x8f),
		"8:34":    arm(0xd08, neoverseEvents), // It has no recipe.
		"-":       arm(0xd0c, "l1d_tlb_refill=0x0005"),
	} {
		if got := attrs(m.resolve(tlbMisses)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHybridEventsKeepToTheirCores(t *testing.T) {
	evs := hybrid(0x97).named("cycles", prefetches)
	cycles, prefetches := evs[0], evs[1]
	if got, want := attrs(cycles), "0:a00000000+0:400000000"; got != want || cycles.Partial {
		t.Errorf("cycles is %s, want %s on all cores", got, want)
	}
	if atom, core := cycles.Codes[0], cycles.Codes[1]; atom.Covers(15) || !atom.Covers(16) || !core.Covers(15) || !core.Covers(-1) {
		t.Errorf("wrong CPUs in %+v", cycles.Codes)
	}
	if !prefetches.Partial || !strings.Contains(prefetches.Note(), "only on CPUs 0-15") {
		t.Errorf("an event that the small cores lack has the note %q", prefetches.Note())
	}
}

func TestEventsWithErrataSaySo(t *testing.T) {
	for model, want := range map[int]bool{0x3f: true, 0x4f: true, 0x3c: true, 0x55: false} {
		for _, e := range intel(model).named(llcMisses, localDRAM) {
			if strings.Contains(e.Note(), "errata") != want {
				t.Errorf("%s on model %#x has the note %q", e.Name, model, e.Note())
			}
		}
	}
}
