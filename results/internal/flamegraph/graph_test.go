package flamegraph

import (
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/test/testbed"
)

const ms = 1_000_000

// server spends 20% of its time in plan, 50% in scan;deform, which misses the cache,
// 20% in scan;hash and 10% in scan;rare, whose ratio rests on four samples.
func server() *profile.Profile {
	p := testbed.Profile("cpu-clock/nanoseconds LLC-loads LLC-load-misses", testbed.Stacks{
		"main;plan;hash":   {200 * ms, 100_000, 1000},
		"main;scan;deform": {500 * ms, 400_000, 320_000},
		"main;scan;hash":   {200 * ms, 100_000, 15_000},
		"main;scan;rare":   {100 * ms, 2000, 2000},
	})
	calltree.SetFacts(p, "cpu-clock", calltree.Facts{Period: ms})
	calltree.SetFacts(p, "LLC-loads", calltree.Facts{Period: 1000})
	calltree.SetFacts(p, "LLC-load-misses", calltree.Facts{Period: 1000})
	return p
}

// faster is the base of server: deform took half as long, and gone ran too.
func faster() *profile.Profile {
	p := testbed.Profile("cpu-clock/nanoseconds", testbed.Stacks{
		"main;plan;hash":   {190 * ms},
		"main;scan;deform": {250 * ms},
		"main;scan;hash":   {500 * ms},
		"main;gone":        {60 * ms},
	})
	calltree.SetFacts(p, "cpu-clock", calltree.Facts{Period: ms})
	return p
}

// waiting spends 60% of its time in probe, which waits for two objects, and the rest in compute.
func waiting() *profile.Profile {
	p := testbed.Profile("cpu-clock/nanoseconds memory-wait/nanoseconds", testbed.Stacks{
		"main;compute": {400 * ms, 0},
		"main;probe":   {450 * ms, 400 * ms},
	})
	other := *p.Sample[1]
	other.Value = []int64{150 * ms, 100 * ms}
	p.Sample[1].Label, other.Label = map[string][]string{"data": {"rows"}}, map[string][]string{"data": {"<b>index"}}
	p.Sample = append(p.Sample, &other)
	return p
}

// faulting spends half of its time in the kernel, where waiting cannot be measured.
func faulting() *profile.Profile {
	p := testbed.Profile("cpu-clock memory-wait", testbed.Stacks{"main": {500, 400}, "main;fault": {500, 0}})
	kernel := &profile.Mapping{ID: 2, File: "[kernel.kallsyms]"}
	p.Mapping, p.Sample[1].Location[0].Mapping = append(p.Mapping, kernel), kernel
	return p
}

// reordered returns a patch and its base. Two callers are renamed, visible below them is 29% cheaper,
// order is new, and lock is gone.
func reordered() (patch, base *profile.Profile) {
	patch = testbed.Profile("cpu-clock", testbed.Stacks{
		"main;backwards;loop2": {500}, "main;backwards;loop2;visible": {7100}, "main;order": {1000}, "main;sum": {1400},
	})
	base = testbed.Profile("cpu-clock", testbed.Stacks{
		"main;forwards;loop": {500}, "main;forwards;loop;visible": {10_000}, "main;lock": {1000}, "main;sum": {1000},
	})
	return patch, base
}

const hostile = "</script></title><img src=x onerror=alert(1)>&\"'\x1b[2J\uFFFE\xff{{.}}"

func hostileProfile() *profile.Profile {
	p := testbed.Profile("x y/"+strings.ReplaceAll(hostile, " ", ""), testbed.Stacks{hostile: {1, 100}})
	p.SampleType[1].Type, p.Mapping[0].File, p.Comments = hostile, hostile, []string{hostile}
	return p
}

// large has n distinct stacks of 10 to 50 frames, with five events.
func large(n int) *profile.Profile {
	random, all := rand.New(rand.NewPCG(1, 2)), testbed.Stacks{}
	for len(all) < n {
		var stack strings.Builder
		stack.WriteString("main")
		for function, depth := 0, 10+random.IntN(40); depth > 0; depth-- {
			function = (function*7 + 1 + int(random.ExpFloat64()/2)) % 20_000
			fmt.Fprintf(&stack, ";function_%d", function)
		}
		loads := random.Int64N(1e5)
		all[stack.String()] = []int64{ms + random.Int64N(ms), random.Int64N(1e7), random.Int64N(1e7), loads, loads * int64(stack.Len()%7) / 10}
	}
	return testbed.Profile("cpu-clock/nanoseconds cycles instructions LLC-loads LLC-load-misses", all)
}

func graph(t testing.TB, p *profile.Profile, options Options) *Graph {
	t.Helper()
	g, err := New(p, options)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func save(t testing.TB, name string, write func(io.Writer) error) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := safefile.Write(path, write); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLabels(t *testing.T) {
	for name, want := range map[string]string{
		"example.com/db/heap.(*Page).Scan[example.com/db.Row]": "heap.(*Page).Scan[example.com/db.Row]",
		"big::operator/(int)": "big::operator/(int)",
		"operator/(a, b)":     "operator/(a, b)",
		"operator/":           "operator/",
	} {
		if got := label(calltree.Frame{Name: name}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAllLocalIsNotTheFirstColour(t *testing.T) {
	for remote, want := range []string{"binary", "remote-share"} {
		p := testbed.Profile("local-dram-loads remote-dram-loads", testbed.Stacks{"main": {50, int64(remote)}})
		if got := graph(t, p, Options{}).scale.name; got != want {
			t.Errorf("with %d remote loads the colour is %s, want %s", remote, got, want)
		}
	}
}

func TestFirstChoices(t *testing.T) {
	for _, c := range []struct {
		events  string
		options Options
		want    string
	}{
		{"cpu-clock", Options{}, "cpu-clock, binary"},
		{"samples cpu/nanoseconds", Options{}, "cpu, binary"},
		{"cpu-clock page-faults", Options{}, "cpu-clock, page-faults rate"},
		{"cpu-clock timed-loads slow-loads", Options{}, "cpu-clock, slow-load-ratio"},
		{"cpu-clock memory-wait cycles instructions", Options{}, "cpu-clock, memory-bound"},
		{"cpu-clock memory-wait LLC-loads LLC-load-misses", Options{}, "cpu-clock, llc-miss-ratio"},
		{"cycles:u instructions:u", Options{}, "cycles:u, ipc"},
		{"cycles instructions LLC-loads LLC-load-misses", Options{}, "cycles, llc-miss-ratio"},
		{"cycles instructions LLC-loads LLC-load-misses", Options{Width: "llc-loads", Color: "IPC"}, "LLC-loads, ipc"},
		{"cpu-clock/nanoseconds page-faults", Options{Base: faster()}, "cpu-clock, change"},
		{"cpu-clock", Options{Color: "ipc"}, `the profile's events give no colour "ipc"; choose from binary`},
		{"a b", Options{Width: "c"}, `there is no event "c" to show; choose from a, b`},
		{"a b", Options{Base: faster()}, "the profile has a, b and the base has cpu-clock; record both with the same events"},
	} {
		ones := []int64{1, 1, 1, 1}[:len(strings.Fields(c.events))]
		g, err := New(testbed.Profile(c.events, testbed.Stacks{"main": ones}), c.options)
		got := fmt.Sprint(err)
		if err == nil {
			got = g.width.name + ", " + g.scale.name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.events, got, c.want)
		}
	}
}
