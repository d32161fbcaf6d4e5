package calltree

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// cycles makes a profile of text such as "main;a=3 main;b=1".
func cycles(text string) *profile.Profile {
	stacks := testbed.Stacks{}
	for field := range strings.FieldsSeq(text) {
		stack, number, _ := strings.Cut(field, "=")
		stacks[stack] = []int64{0}
		_, _ = fmt.Sscan(number, &stacks[stack][0])
	}
	return testbed.Profile("cycles", stacks)
}

// text is the inverse of cycles. New functions are marked +, and those that are gone -.
func text(table *Table, column *Column) string {
	var fields []string
	for stack, value := range column.Values {
		var names []string
		for _, index := range table.Stacks[stack] {
			frame := table.Frames[index]
			names = append(names, map[bool]string{true: "+"}[frame.New]+map[bool]string{true: "-"}[frame.Gone]+frame.Name)
		}
		fields = append(fields, fmt.Sprintf("%s=%.0f", strings.Join(names, ";"), value))
	}
	slices.Sort(fields)
	return strings.Join(fields, " ")
}

func TestMatch(t *testing.T) {
	for name, c := range map[string]struct{ arm, base, want string }{
		"renamed":                      {"m;b=5 m;b;x=70", "m;a=9 m;a;x=100", "m;b;x=100 m;b=9"},
		"two renamed":                  {"m;c;d;x=70 m;c;y=9", "m;a;b;x=100 m;a;y=9", "m;c;d;x=100 m;c;y=9"},
		"renamed root":                 {"new;m;x=7", "old;m;x=9", "new;m;x=9"},
		"inserted":                     {"m;w=5 m;w;x=100", "m;x=100", "m;+w;x=100"},
		"inlined":                      {"m=5 m;x=100", "m;f=5 m;f;x=100", "m;-f=5 m;x=100"},
		"inlined beside a direct call": {"m;x=110", "m;f;x=100 m;x=10", "m;x=110"},
		"inlined at one site":          {"m;a;x=50 m;b;f;x=60", "m;a;f;x=50 m;b;f;x=60", "m;a;x=50 m;b;f;x=60"},
		"split in two":                 {"m;a;x=30 m;b;x=10", "m;x=80", "m;+a;x=60 m;+b;x=20"},
		"a stray direct call":          {"m;w;x=990 m;x=10", "m;x=1000", "m;+w;x=990 m;x=10"},
		"the name is used further down": {
			"m;w;x=50 m;w;x;y=50", "m;a;x=50 m;a;x;y=40 m;a;x;y;z;w=10", "m;w;x;y;-z;w=10 m;w;x;y=40 m;w;x=50",
		},
		"new code with an old callee":  {"m;copy=10 m;f;copy=100", "m;copy=10", "m;copy=10"},
		"gone code with an old callee": {"m;copy=10", "m;copy=10 m;f;copy=100", "m;-f;copy=100 m;copy=10"},
		"other code in its place":      {"m;b=90 m;b;x=10", "m;a=90 m;a;x=10", "m;+b;x=10 m;-a=90"},
		"only an interrupt in common":  {"m;b=99 m;b;irq=1", "m;a=99 m;a;irq=1", "m;-a;irq=1 m;-a=99"},
		"moved between callers":        {"m;a=9 m;b=9 m;b;x=50", "m;a=9 m;a;x=50 m;b=9", "m;a;x=50 m;a=9 m;b=9"},
		"nothing in common":            {"a=1", "b=2", "-b=2"},
		"an empty arm":                 {"", "b=2", "-b=2"},
	} {
		pair := MatchProfiles(cycles(c.arm), cycles(c.base))
		if got := text(&pair.Table, pair.Base[0].Events[0]); got != c.want {
			t.Errorf("%s: the base became %q, want %q", name, got, c.want)
		}
	}
}

func TestALabelIsNeverSkipped(t *testing.T) {
	arm, base := &Series{Table: Table{Labelled: true}}, &Series{Table: Table{Labelled: true}}
	arm.Add(cycles("rows;m;x=5"))
	base.Add(cycles("index;m;x=5"))
	pair := Match(arm, base)
	if got := text(&pair.Table, pair.Base[0].Events[0]); got != "-index;m;x=5" {
		t.Errorf("the base became %q", got)
	}
}

func TestASplitPathIsSharedOutEventByEvent(t *testing.T) {
	pair := MatchProfiles(
		testbed.Profile("cycles misses", testbed.Stacks{"m;a;x": {50, 0}, "m;b;x": {50, 8}}),
		testbed.Profile("cycles misses", testbed.Stacks{"m;x": {100, 8}}))
	if got := text(&pair.Table, pair.Base[0].Events[1]); got != "m;+b;x=8" {
		t.Errorf("the base's misses became %q", got)
	}
}

func TestWhatOnlyOneSideCanNameIsNotNew(t *testing.T) {
	inlined := cycles("m;Scan=60 m;Scan;fetch=40 m;Sort=9")
	for _, location := range inlined.Location {
		location.Line[0].Line = 7
	}
	leaf := inlined.Sample[1]
	leaf.Location[0].Line = append(leaf.Location[0].Line, leaf.Location[1].Line...)
	leaf.Location = slices.Delete(leaf.Location, 1, 2)

	for note, profiles := range map[string][2]*profile.Profile{
		"the symbols of server":        {cycles("m;Scan=60 m;Scan;fetch=40 m;sorter;Sort=9"), cycles("m;Scan=55 m;Scan;Old=5 m;Scan;server+0x10=40 m;server+0x90;Sort=9")},
		"debug information for server": {inlined, cycles("m;Scan=100 m;Sort=9")},
	} {
		for _, pair := range []*Pair{MatchProfiles(profiles[0], profiles[1]), MatchProfiles(profiles[1], profiles[0])} {
			const want = "m;Scan=100 m;Sort=9"
			arm, base := text(&pair.Table, pair.Arm[0].Events[0]), text(&pair.Table, pair.Base[0].Events[0])
			if arm != want || base != want || len(pair.Notes) != 1 || !strings.Contains(pair.Notes[0], note) {
				t.Errorf("got %q and %q, with the notes %q", arm, base, pair.Notes)
			}
		}
	}
}

func TestProgramsOfTwoNamesAreHeldAgainstEachOther(t *testing.T) {
	named := func(file, stacks string) *profile.Profile {
		p := cycles(stacks)
		p.Mapping[0].File = file
		return p
	}
	arm, base := named("new", "m;Scan;fetch=100"), named("old", "m;Scan;old+0x10=100")
	if notes := MatchProfiles(arm, base).Notes; len(notes) != 1 || !strings.Contains(notes[0], "symbols of new, old") {
		t.Errorf("against a stripped program, the notes are %q", notes)
	}

	// One side has a sample in the shell that started it.
	base = named("old", "m;Scan;fetch=100 sh+0x10=1")
	base.Sample[1].Location[0].Mapping = &profile.Mapping{File: "sh"}
	if notes := MatchProfiles(arm, base).Notes; len(notes) > 0 {
		t.Errorf("with a stray sample, the notes are %q", notes)
	}
}

func randomStacks(random *rand.Rand, functions int) testbed.Stacks {
	stacks := testbed.Stacks{}
	for range 1 + random.IntN(30) {
		names := make([]string, 1+random.IntN(6))
		for i := range names {
			names[i] = fmt.Sprint("f", random.IntN(functions))
		}
		stacks[strings.Join(names, ";")] = []int64{1 + random.Int64N(1000)}
	}
	return stacks
}

// Whatever is matched, the arm stays as it is and each function keeps its own cost.
func TestMatchingMovesNoCostBetweenFunctions(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	own := func(table *Table, column *Column) map[string]float64 {
		sums := map[string]float64{}
		for index, stacks := range table.Functions(false) {
			if sum := math.Round(column.Sum(stacks)); sum != 0 {
				sums[table.Frames[index].Name] = sum
			}
		}
		return sums
	}
	for range 500 {
		functions := 2 + random.IntN(40)
		var arm, base Series
		arm.Add(testbed.Profile("cycles", randomStacks(random, functions)))
		base.Add(testbed.Profile("cycles", randomStacks(random, functions)))

		pair := Match(&arm, &base)
		want := own(&base.Table, base.Rounds[0].Events[0])
		for _, frame := range pair.Table.Frames {
			if cost, ok := want[frame.Was]; ok {
				delete(want, frame.Was)
				want[frame.Name] = cost
			}
		}
		if got := own(&pair.Table, pair.Base[0].Events[0]); !maps.Equal(got, want) {
			t.Fatalf("the base's functions cost %v, want %v", got, want)
		}
		stacks := text(&arm.Table, arm.Rounds[0].Events[0])
		got := strings.Fields(strings.ReplaceAll(text(&pair.Table, pair.Arm[0].Events[0]), "+", ""))
		if slices.Sort(got); strings.Join(got, " ") != stacks {
			t.Fatalf("the arm became %q, from %q", got, stacks)
		}
		if same := Match(&arm, &arm); text(&same.Table, same.Base[0].Events[0]) != stacks {
			t.Fatalf("%q does not match itself", stacks)
		}
	}
}
