package estimate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// A noise draws the logarithm of the factor by which one timing is off.
type noise func(*rand.Rand) float64

var noises = map[string]noise{
	"normal": func(r *rand.Rand) float64 { return 0.01 * r.NormFloat64() },
	"heavy tails": func(r *rand.Rand) float64 { // Student's t with 2 degrees of freedom
		return 0.01 * r.NormFloat64() / math.Sqrt(r.ExpFloat64())
	},
	"skewed": func(r *rand.Rand) float64 { return 0.01 * math.Exp(r.NormFloat64()) },
	"stalls": func(r *rand.Rand) float64 {
		if r.Float64() < 0.1 {
			return 0.3 * r.ExpFloat64()
		}
		return 0.01 * r.NormFloat64()
	},
}

// simulate times two arms in shuffled order on a host whose speed wanders and drifts.
func simulate(r *rand.Rand, noise noise, rounds int, truth float64) (samples, baseline []float64) {
	pace := 0.0
	for range rounds {
		var times [2]float64
		for _, arm := range r.Perm(2) {
			pace += 0.002 + 0.002*r.NormFloat64()
			times[arm] = math.Exp(pace + noise(r))
		}
		samples, baseline = append(samples, truth*times[0]), append(baseline, times[1])
	}
	return samples, baseline
}

// checkErrorRates runs experiment on identical arms, and on arms that differ by 2.4%.
func checkErrorRates(t *testing.T, trials int, experiment func(r *rand.Rand, truth float64) Ratio) {
	t.Helper()
	t.Parallel()
	const truth = 0.976
	r := rand.New(rand.NewPCG(1, 2))
	var alarms, covered float64
	for range trials {
		if experiment(r, 1).Sign != 0 {
			alarms += 100 / float64(trials)
		}
		if c := experiment(r, truth); c.Low <= truth && truth <= c.High {
			covered += 100 / float64(trials)
		}
	}
	t.Logf("false alarms %.1f%%, coverage %.1f%%", alarms, covered)
	if alarms > 5 || covered < 93 {
		t.Error("want at most 5% false alarms and at least 93% coverage")
	}
}

func TestRatioKeepsItsErrorRates(t *testing.T) {
	for name, noise := range noises {
		for _, rounds := range []int{2, 3, 6, 7, 10, 20, 50} {
			t.Run(fmt.Sprintf("%s/%d", name, rounds), func(t *testing.T) {
				checkErrorRates(t, 3000, func(r *rand.Rand, truth float64) Ratio {
					return RatioOf(simulate(r, noise, rounds, truth))
				})
			})
		}
	}
}

func TestStoppingKeepsTheErrorRates(t *testing.T) {
	const maxRounds = 60
	for name, noise := range noises {
		for _, width := range []float64{0.0075, 0.015} {
			t.Run(fmt.Sprintf("%s/%g", name, width), func(t *testing.T) {
				checkErrorRates(t, 4000, func(r *rand.Rand, truth float64) Ratio {
					samples, baseline := simulate(r, noise, maxRounds, truth)
					n := 1
					for n < maxRounds && !Settled(samples[:n], baseline[:n], width) {
						n++
					}
					c := RatioOf(samples[:n], baseline[:n])
					if n < maxRounds && c.High/c.Value-1 > width {
						t.Fatalf("stopped at %v", c)
					}
					return c
				})
			})
		}
	}
}

func TestSettledStopsWhenQuiet(t *testing.T) {
	samples, baseline := simulate(rand.New(rand.NewPCG(1, 2)), noises["normal"], 40, 1)
	if !Settled(samples, baseline, 0.01) || Settled(samples, baseline, 0.001) {
		t.Errorf("%v should settle for 1%%, and not for 0.1%%", RatioOf(samples, baseline))
	}
	if zeros := make([]float64, 40); Settled(zeros, zeros, 0.01) {
		t.Error("settled without a ratio")
	}
}

func TestDisturbedRoundsHideNoSmallGain(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const trials = 500
	good := 0
	for range trials {
		samples, baseline := simulate(r, noises["normal"], 25, 0.976)
		for _, round := range r.Perm(25)[:3] {
			samples[round] *= 1.2 + r.Float64()
		}
		if c := RatioOf(samples, baseline); c.Sign < 0 && c.High/c.Value < 1.015 {
			good++
		}
	}
	if good < trials*9/10 {
		t.Errorf("found the gain, within ±1.5%%, in %d of %d trials", good, trials)
	}
}

func TestRatioIsSymmetric(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for rounds := 2; rounds < 40; rounds++ {
		a, b := simulate(r, noises["stalls"], rounds, 1.1)
		there, back := RatioOf(a, b), RatioOf(b, a)
		if math.Abs(there.Value*back.Value-1) > 1e-9 || math.Abs(there.Low*back.High-1) > 1e-9 {
			t.Errorf("%d rounds: %v is not the inverse of %v", rounds, there, back)
		}
	}
}
