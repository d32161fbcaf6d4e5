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
	"github.com/cacheprof/cacheprof/test/testbed/folded"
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
	numbered, means := folded.Stacks{}, make([]float64, e.functions)
	for i := range means {
		means[i], numbered[fmt.Sprintf("main;stage%d;f%d", i%5, i)] = e.mean(i), []int64{int64(i + 1)}
	}
	var table calltree.Table
	stackOf := make([]int, e.functions)
	for stack, number := range table.Add(folded.Profile("number", numbered)).Events[0].Values {
		stackOf[int(number)-1] = stack
	}
	tails := distuv.StudentsT{Sigma: 0.02, Nu: 3, Src: random}
	draw := func(mean float64) float64 { return distuv.Poisson{Lambda: max(mean, 1e-9), Src: random}.Rand() }

	return func() *results.CodeChanges {
		arms := [2]Rounds{{table: table}, {table: table}}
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
				arms[arm].rounds = append(arms[arm].rounds, &calltree.Counts{Events: []*calltree.Column{clock, loads}})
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
			if changes := run(); len(changes.Functions)+len(changes.Paths) > 0 {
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

func steady(t *testing.T, rounds int, all folded.Stacks) *Rounds {
	t.Helper()
	var r Rounds
	for range rounds {
		if err := r.Add(folded.Profile("calls", all)); err != nil {
			t.Fatal(err)
		}
	}
	return &r
}

func TestChangesNameTheCulprit(t *testing.T) {
	baseline := steady(t, 3, folded.Stacks{"main;plan;hash": {100}, "main;scan;hash": {100}, "main;scan;deform": {300}, "main;old": {50}})
	arm := steady(t, 4, folded.Stacks{"main;plan;hash": {100}, "main;scan;hash": {300}, "main;scan;deform": {300}, "main;new": {20}})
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
	if changes := Compare(steady(t, 1, folded.Stacks{"a": {1}}), steady(t, 5, folded.Stacks{"a": {9}})); changes != nil {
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
			depths := folded.Stacks{"main;read": {500e6}}
			for depth := 1; depth <= 20; depth++ {
				depths["main;"+strings.Repeat("sort;", depth)+"compare"] = []int64{int64(1+arm) * 50e6}
			}
			if err := arms[arm].Add(folded.Profile("cpu-clock/nanoseconds", depths)); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := Compare(&arms[1], &arms[0]).Paths
	if len(got) != 1 || strings.Join(got[0].Path, ";") != "main;sort;compare" || got[0].Delta != 1e9 {
		t.Errorf("got %+v", got)
	}
}
