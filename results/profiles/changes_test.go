package profiles

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// experiment simulates the profiles of a program on a host that drifts, where each
// process has a speed of its own, and so has each function in it, with heavy tails.
type experiment struct {
	functions, rounds int
	samples           float64 // in a round, about
	skew              float64 // function i is 1/i^skew as hot as the first
	slowdown          float64 // of the second function, in the second arm
}

const period = 1e6

func (e experiment) mean(function int) float64 {
	sum := 0.0
	for i := range e.functions {
		sum += math.Pow(float64(i+1), -e.skew)
	}
	return e.samples * math.Pow(float64(function+1), -e.skew) / sum
}

// prepare returns a function that runs the experiment once. It makes each round's counts
// without a profile, which would take most of the time.
func (e experiment) prepare(random *rand.Rand) func() *results.CodeChanges {
	numbered, means := testbed.Stacks{}, make([]float64, e.functions)
	for i := range means {
		means[i], numbered[fmt.Sprintf("main;stage%d;f%d", i%5, i)] = e.mean(i), []int64{int64(i + 1)}
	}
	var table calltree.Table
	stackOf := make([]int, e.functions)
	for stack, number := range table.Add(testbed.Profile("number", numbered)).Events[0].Values {
		stackOf[int(number)-1] = stack
	}
	tails := distuv.StudentsT{Sigma: 0.02, Nu: 3, Src: random}
	draw := func(mean float64) float64 { return distuv.Poisson{Lambda: max(mean, 1e-9), Src: random}.Rand() }

	return func() *results.CodeChanges {
		arms := [2]Rounds{{series: calltree.Series{Table: table}}, {series: calltree.Series{Table: table}}}
		for round := range e.rounds {
			drift := 0.9 + 0.2*float64(round)/float64(e.rounds-1)
			for arm := range arms {
				clock := &calltree.Column{Name: "cpu-clock", Period: period, Values: make(map[int]float64, e.functions)}
				loads := &calltree.Column{Name: "slow-loads", Period: 1, Values: make(map[int]float64, e.functions)}
				process := drift * (1 + tails.Rand())
				for i, mean := range means {
					if arm == 1 && i == 1 {
						mean *= 1 + e.slowdown
					}
					clock.Values[stackOf[i]], loads.Values[stackOf[i]] = period*draw(mean*process*(1+tails.Rand())), draw(mean/10)
				}
				arms[arm].series.Rounds = append(arms[arm].series.Rounds, &calltree.Counts{Events: []*calltree.Column{clock, loads}})
			}
		}
		return Compare(&arms[1], &arms[0])
	}
}

func TestIdenticalArmsRarelyDiffer(t *testing.T) {
	const trials = 400
	for _, e := range []experiment{
		{functions: 2, rounds: 2, samples: 3},
		{functions: 10, rounds: 3, samples: 20},
		{functions: 10, rounds: 30, samples: 100_000, skew: 1},
		{functions: 60, rounds: 5, samples: 5000},
		{functions: 150, rounds: 10, samples: 1000, skew: 1},
	} {
		run, alarms := e.prepare(rand.New(rand.NewPCG(1, 2))), 0
		for range trials {
			if changes := run(); len(changes.Functions)+len(changes.Paths)+len(changes.Callers) > 0 {
				alarms++
			}
		}
		t.Logf("%+v: %d false alarms in %d", e, alarms, trials)
		if alarms > trials*5/100 {
			t.Errorf("%+v: that is over 5%%", e)
		}
	}
}

func TestAChangeIsFoundAndCovered(t *testing.T) {
	const trials = 200
	e := experiment{functions: 100, rounds: 10, samples: 2000, skew: 1, slowdown: 0.3}
	truth := period * e.mean(1) * e.slowdown
	run, found, covered := e.prepare(rand.New(rand.NewPCG(3, 4))), 0, 0
	for range trials {
		for _, change := range run().Functions {
			if change.Event == "cpu-clock" && strings.Join(change.Path, " > ") == "f1" {
				found++
				if change.Low < truth && truth < change.High {
					covered++
				}
			}
		}
	}
	t.Logf("found in %d of %d trials, and covered in %d", found, trials, covered)
	if found < trials*85/100 || covered < found*95/100 {
		t.Error("want it found in 85%, and covered in 95% of those")
	}
}

func steady(t *testing.T, rounds int, all testbed.Stacks) *Rounds {
	t.Helper()
	var r Rounds
	for range rounds {
		if err := r.Add(testbed.Profile("calls", all)); err != nil {
			t.Fatal(err)
		}
	}
	return &r
}

func TestChangesNameTheCulprit(t *testing.T) {
	baseline := steady(t, 3, testbed.Stacks{"main;plan;hash": {100}, "main;scan;hash": {100}, "main;scan;deform": {300}, "main;old": {50}})
	arm := steady(t, 4, testbed.Stacks{"main;plan;hash": {100}, "main;scan;hash": {300}, "main;scan;deform": {300}, "main;new": {20}})
	changes := Compare(arm, baseline)

	var got []string
	for _, change := range slices.Concat(changes.Functions, changes.Paths) {
		got = append(got, fmt.Sprintf("%s: %.0f, %+.0f, %+.0f to %+.0f", strings.Join(change.Path, " > "), change.Base, change.Delta, change.Low, change.High))
	}
	want := []string{
		"hash: 200, +200, +200 to +200", "old: 50, -50, -50 to -50", "new: 0, +20, +20 to +20",
		"main > scan > hash: 100, +200, +200 to +200", "main > old: 50, -50, -50 to -50", "main > new: 0, +20, +20 to +20",
	}
	if changes.Rounds != 3 || !slices.Equal(got, want) {
		t.Errorf("over %d rounds got\n%q, want 3 and\n%q", changes.Rounds, got, want)
	}
}

func TestNothingToCompare(t *testing.T) {
	if changes := Compare(steady(t, 1, testbed.Stacks{"a": {1}}), steady(t, 5, testbed.Stacks{"a": {9}})); changes != nil {
		t.Errorf("one round gave %+v", changes)
	}
	if got := Compare(steady(t, 2, nil), steady(t, 2, nil)); got.Rounds != 2 || got.Tested+len(got.Functions)+len(got.Paths) != 0 {
		t.Errorf("empty profiles gave %+v", got)
	}
}

func TestRecursionIsOnePath(t *testing.T) {
	var arms [2]Rounds
	for range 6 {
		for arm := range arms {
			depths := testbed.Stacks{"main;read": {500e6}}
			for depth := 1; depth <= 20; depth++ {
				depths["main;"+strings.Repeat("sort;", depth)+"compare"] = []int64{int64(1+arm) * 50e6}
			}
			if err := arms[arm].Add(testbed.Profile("cpu-clock/nanoseconds", depths)); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := Compare(&arms[1], &arms[0]).Paths
	if len(got) != 1 || strings.Join(got[0].Path, ";") != "main;sort;compare" || got[0].Delta != 1e9 {
		t.Errorf("got %+v", got)
	}
}

func described(changes []results.CodeChange) (texts []string) {
	for _, c := range changes {
		texts = append(texts, strings.TrimSpace(fmt.Sprintf("%s %s %s %.0f%+.0f", c.Label, c.Event, strings.Join(c.Path, ";"), c.Base, c.Delta)))
	}
	return texts
}

// compared compares ten equal rounds of stacks that may have labels.
func compared(t *testing.T, events string, arm, baseline testbed.Stacks) *results.CodeChanges {
	t.Helper()
	var arms [2]Rounds
	for range 10 {
		for i, stacks := range []testbed.Stacks{arm, baseline} {
			if err := arms[i].Add(labelled(events, stacks)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return Compare(&arms[0], &arms[1])
}

func wantChanges(t *testing.T, got []results.CodeChange, want ...string) {
	t.Helper()
	if !slices.Equal(described(got), want) {
		t.Errorf("got %q, want %q", described(got), want)
	}
}

func TestChangesBelowARenamedCaller(t *testing.T) {
	changes := compared(t, "cycles",
		testbed.Stacks{"main;middle": {50}, "main;middle;leaf": {710}, "main;middle;same": {500}, "main;other": {500}},
		testbed.Stacks{"main;mid": {50}, "main;mid;leaf": {1000}, "main;mid;same": {500}, "main;other": {500}})
	wantChanges(t, changes.Functions, "cycles leaf 1000-290")
	wantChanges(t, changes.Paths, "cycles main;middle;leaf 1000-290")
	wantChanges(t, changes.Callers, "cycles main 2050-290", "cycles main;middle 1550-290")
	if !strings.Contains(fmt.Sprint(changes.Notes), "mid to middle") {
		t.Errorf("the notes are %q", changes.Notes)
	}
}

func TestChangesByLabel(t *testing.T) {
	changes := compared(t, "cpu-clock memory-wait off-cpu",
		testbed.Stacks{"main;probe data=index": {400, 100, 0}, "main;probe data=rows": {600, 500, 0}, "main;walk access=read": {90, 90, 0}, "main;sleep wait_event=Lock:tuple": {0, 0, 900}},
		testbed.Stacks{"main;probe data=index": {700, 400, 0}, "main;probe data=rows": {600, 500, 0}, "main;sleep wait_event=IO:WALSync": {0, 0, 800}})
	wantChanges(t, changes.Labels,
		"data memory-wait index 400-300", "data memory-wait [unknown] 0+90", "wait_event off-cpu Lock:tuple 0+900", "wait_event off-cpu IO:WALSync 800-800")
	wantChanges(t, changes.Functions,
		"cpu-clock probe 1300-300", "cpu-clock walk 0+90", "memory-wait probe 900-300", "memory-wait walk 0+90", "off-cpu sleep 800+100")
}

func TestAddressesAreNotChangedFunctions(t *testing.T) {
	changes := compared(t, "cycles",
		testbed.Stacks{"main;Scan;server+0x20": {900}, "main;server+0x60;Sort": {500}},
		testbed.Stacks{"main;Scan;server+0x10": {600}, "main;server+0x50;Sort": {500}})
	wantChanges(t, slices.Concat(changes.Functions, changes.Paths), "cycles main;Scan 600+300")
	if !strings.Contains(fmt.Sprint(changes.Notes), "64.3% of the profile is in functions of server that have no symbol") {
		t.Errorf("the notes are %q", changes.Notes)
	}
}

func TestChangesDoNotRestOnLostSamples(t *testing.T) {
	const events = "cpu-clock memory-wait page-faults"
	baseline := testbed.Stacks{"main;scan": {8000, 4000, 100}, "main;sort": {2000, 0, 0}}

	much := compared(t, events, testbed.Stacks{"main;scan": {4000, 2000, 200}, "main;sort": {1000, 0, 0}, "[lost]": {5000, 0, 0}}, baseline)
	wantChanges(t, much.Functions, "page-faults scan 100+100")
	if len(much.Notes) != 2 || !strings.HasPrefix(much.Notes[0], "No change in cpu-clock is judged, as no sample describes 50.0%") {
		t.Errorf("the notes are %q", much.Notes)
	}

	little := compared(t, events, testbed.Stacks{"main;scan": {7600, 3800, 100}, "main;sort": {3000, 0, 0}, "[lost]": {600, 0, 0}}, baseline)
	wantChanges(t, little.Functions, "cpu-clock sort 2000+1000")
	if c := little.Functions[0]; c.Low < 990 || c.High < 1600 {
		t.Errorf("the interval is %.0f to %.0f, but any of the lost samples could be those of sort", c.Low, c.High)
	}
}

func TestHowOftenWeSampledIsNotTested(t *testing.T) {
	changes := compared(t, "timed-loads slow-loads", testbed.Stacks{"scan": {900, 50}}, testbed.Stacks{"scan": {500, 20}})
	wantChanges(t, changes.Functions, "slow-loads scan 20+30")
}
