package estimate

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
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
	"long stalls": func(r *rand.Rand) float64 {
		if r.Float64() < 0.2 {
			return math.Log(12)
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
			if name == "long stalls" && rounds == 2 {
				// In 5.1% of the runs one arm alone stalls in both rounds, which no method can tell from a slow arm.
				continue
			}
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
					for n < maxRounds && !Fraction(samples[:n], baseline[:n]).Settled(width) {
						n++
					}
					c := RatioOf(samples[:n], baseline[:n])
					if n < maxRounds && c.Ends == nil && c.Margin() > width {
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
	if c := Fraction(samples, baseline); !c.Settled(0.01) || c.Settled(0.001) {
		t.Errorf("%v should settle for 1%%, and not for 0.1%%", RatioOf(samples, baseline))
	}
	if zeros := make([]float64, 40); Fraction(zeros, zeros).Settled(0.01) {
		t.Error("settled without a ratio")
	}
}

// stalling is an arm that takes 0.8 times as long as the baseline, but 10 times as long when it stalls.
func stalling(r *rand.Rand, rounds int, stalls func(round int) bool) (samples, baseline []float64) {
	samples, baseline = simulate(r, noises["normal"], rounds, 0.8)
	for round := range samples {
		if stalls(round) {
			samples[round] *= 12.5
		}
	}
	return samples, baseline
}

func TestStallsThatKeepFallingOnOneArmAreItsOwn(t *testing.T) {
	const truth = 0.8*0.8 + 0.2*10
	r := rand.New(rand.NewPCG(3, 4))
	for rounds, want := range map[int]int{5: 0, 10: 0, 30: 1, 100: 1} {
		samples, baseline := stalling(r, rounds, func(round int) bool { return round%5 == 4 })
		c := RatioOf(samples, baseline)
		if c.Sign != want || !c.contains(truth) || rounds >= 10 && math.Abs(c.Value/truth-1) > 0.05 {
			t.Errorf("%d rounds: got %+v, want sign %d and about %v", rounds, c, want, truth)
		}
	}

	const trials = 2000
	slower, covered := 0, 0
	for range trials {
		c := RatioOf(stalling(r, 50, func(int) bool { return r.Float64() < 0.2 }))
		if c.Sign > 0 {
			slower++
		}
		if c.contains(truth) {
			covered++
		}
	}
	t.Logf("called slower in %d and covered in %d of %d trials", slower, covered, trials)
	if slower < trials*85/100 || covered < trials*95/100 {
		t.Error("want slower in 85% and covered in 95%")
	}
}

func TestNoIntervalExcludesTheTotal(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	names := slices.Sorted(maps.Keys(noises))
	for range 20_000 {
		rounds := 2 + r.IntN(40)
		var series [4][]float64
		var sums [4]float64
		for i := range series {
			series[i], _ = simulate(r, noises[names[r.IntN(len(names))]], rounds, 0.9+0.2*r.Float64())
			sums[i] = floats.Sum(series[i])
		}
		if total, c := sums[0]/sums[1], RatioOf(series[0], series[1]); !c.contains(total) || !c.contains(c.Value) {
			t.Fatalf("%+v excludes %v", c, total)
		}
		total := sums[0] / sums[1] / (sums[2] / sums[3])
		if c := RatioOfRatios(series[0], series[1], series[2], series[3]).Estimate(); !c.contains(total) {
			t.Fatalf("the ratio of ratios %+v excludes %v", c, total)
		}
		if mean, c := sums[0]/float64(rounds), Centre(series[0]); !c.contains(mean) || !c.contains(c.Value) {
			t.Fatalf("the centre %+v excludes %v", c, mean)
		}
	}
}

func TestOneStallNeitherMakesNorInflatesAGain(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	samples, baseline := simulate(r, noises["normal"], 25, 0.976)
	baseline[7] *= 10
	if c := RatioOf(samples, baseline); c.Sign != -1 || math.Abs(c.Value-0.976) > 0.01 || c.Uneven == nil {
		t.Errorf("with a stall in the baseline, got %+v", c)
	}
	samples[12] *= 20
	if c := RatioOf(samples, baseline); c.Sign != 0 {
		t.Errorf("the arm took longer in all, but got %+v", c)
	}
}

func TestRoundsThatSlowBothArmsHideNoSmallGain(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const trials = 500
	good := 0
	for range trials {
		samples, baseline := simulate(r, noises["normal"], 25, 0.976)
		for _, round := range r.Perm(25)[:3] {
			slowdown := 1.2 + r.Float64()
			samples[round] *= slowdown
			baseline[round] *= slowdown
		}
		if c := RatioOf(samples, baseline); c.Sign < 0 && c.Margin() < 0.015 {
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
