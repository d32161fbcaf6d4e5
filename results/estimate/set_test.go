package estimate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// marksInSet simulates 22 queries, of which the first changes by some factor, and their geometric mean.
// It reports whether the first is marked, and whether any row is.
func marksInSet(t *testing.T, r *rand.Rand, noise noise, rounds int, factor float64) (first, anyRow bool) {
	const queries = 22
	means := [2][]float64{make([]float64, rounds), make([]float64, rounds)}
	for query := range queries {
		samples, baseline := simulate(r, noise, rounds, factor)
		factor = 1
		c := RatioAmong(queries, samples, baseline)
		if total := floats.Sum(samples) / floats.Sum(baseline); total < c.Low-1e-9 || total > c.High+1e-9 {
			t.Fatalf("%v leaves out the ratio of the totals, %v", c.Interval, total)
		}
		first = first || query == 0 && c.Sign != 0
		anyRow = anyRow || c.Sign != 0
		floats.AddScaled(means[0], 1.0/queries, logarithms(samples))
		floats.AddScaled(means[1], 1.0/queries, logarithms(baseline))
	}
	for round := range rounds {
		means[0][round], means[1][round] = math.Exp(means[0][round]), math.Exp(means[1][round])
	}
	return first, anyRow || RatioOf(means[0], means[1]).Sign != 0
}

func TestQuerySetOfIdenticalArmsIsRarelyMarked(t *testing.T) {
	const trials = 2000
	for name, noise := range noises {
		counts := []int{3, 10}
		switch name {
		case "normal": // It gives the most marks.
			counts = []int{3, 7, 10, 20}
		case "long stalls":
			// With 3 rounds, one arm alone stalls in every round of some query in 17% of the runs, which no
			// method can tell from a slow arm. That is why a time limit does not stop a set before 5.
			counts = []int{5, 10}
		}
		for _, rounds := range counts {
			t.Run(fmt.Sprintf("%s/%d", name, rounds), func(t *testing.T) {
				t.Parallel()
				r := rand.New(rand.NewPCG(1, 2))
				marked := 0.0
				for range trials {
					if _, anyRow := marksInSet(t, r, noise, rounds, 1); anyRow {
						marked += 100.0 / trials
					}
				}
				t.Logf("%.1f%% of the runs have a mark", marked)
				if marked > 5 {
					t.Error("want at most 5%")
				}
			})
		}
	}
}

// Wider intervals cost power, but must leave the 80% that experiments are customarily planned for.
func TestQuerySetShowsOneChangedQuery(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	found := 0
	for range 100 {
		if first, _ := marksInSet(t, r, noises["normal"], 10, 0.93); first {
			found++
		}
	}
	if found < 80 {
		t.Errorf("a gain of 7%% in noise of 1%% was marked in %d runs of 100", found)
	}
}

func TestTwoNoisyRoundsOfASetHaveAFiniteInterval(t *testing.T) {
	if c := RatioAmong(22, []float64{1, 3}, []float64{2, 1}); !Finite(c.Low, c.High) || c.Sign != 0 {
		t.Errorf("got %+v", c)
	}
}
