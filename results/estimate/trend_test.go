package estimate

import (
	"math"
	"math/rand/v2"
	"testing"
)

// byState times two arms on a host that is in one of three states in each round.
func byState(r *rand.Rand, rounds int, ratios [3]float64, armNoise float64) (samples, baseline []float64) {
	for round := range rounds {
		state := round % 3
		level := []float64{0.330, 0.525, 0.650}[state] * math.Exp(0.02*r.NormFloat64())
		baseline = append(baseline, level*math.Exp(0.01*r.NormFloat64()))
		samples = append(samples, level*ratios[state]*math.Exp(armNoise*r.NormFloat64()))
	}
	return samples, baseline
}

func TestAnEffectThatDependsOnTheHostGetsBothEnds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, ratios := range [][3]float64{{0.85, 0.95, 1.02}, {1.02, 0.91, 0.85}} {
		const trials = 500
		good := 0
		for range trials {
			c := RatioOf(byState(r, 10, ratios, 0.01))
			if e := c.Ends; e != nil && c.Sign == 0 &&
				math.Abs(e.Fast.Value-ratios[0]) < 0.03 && math.Abs(e.Fast.Baseline/0.330-1) < 0.1 &&
				math.Abs(e.Slow.Value-ratios[2]) < 0.03 && math.Abs(e.Slow.Baseline/0.650-1) < 0.1 {
				good++
			}
		}
		if good < trials*9/10 {
			t.Errorf("%v: right in %d of %d trials", ratios, good, trials)
		}
	}
}

func TestASteadyEffectGetsNoEnds(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const trials = 1000
	check := func(name string, measure func() (samples, baseline []float64)) {
		alarms := 0
		for range trials {
			if RatioOf(measure()).Ends != nil {
				alarms++
			}
		}
		if alarms > trials*2/100 {
			t.Errorf("%s: ends in %d of %d trials", name, alarms, trials)
		}
	}
	for _, rounds := range []int{6, 10, 50} {
		for _, armNoise := range []float64{0.01, 0.1, 0.5} {
			check("a changing host", func() (_, _ []float64) { return byState(r, rounds, [3]float64{0.9, 0.9, 0.9}, armNoise) })
		}
		for _, name := range []string{"heavy tails", "stalls", "long stalls"} {
			check(name, func() (_, _ []float64) { return simulate(r, noises[name], rounds, 0.9) })
		}
	}
}

func TestDriftShowsInTenRounds(t *testing.T) {
	for name, test := range map[string]struct {
		time            func(round int) float64
		atLeast, atMost int // percent of the trials
	}{
		"growing":           {func(round int) float64 { return float64(round + 1) }, 99, 100},
		"creeping":          {func(round int) float64 { return 1 + 0.01*float64(round) }, 90, 100},
		"a step":            {func(round int) float64 { return 1 - 0.3*float64(round/5) }, 99, 100},
		"level":             {func(int) float64 { return 1 }, 0, 1},
		"a slow first time": {func(round int) float64 { return 1 + float64(1/(round+1)) }, 0, 1},
	} {
		r := rand.New(rand.NewPCG(5, 6))
		warned := 0
		for range 100 {
			times := make([]float64, 10)
			for round := range times {
				times[round] = test.time(round) * math.Exp(0.01*r.NormFloat64())
			}
			if _, drifted := Drift([][]float64{times}); drifted {
				warned++
			}
		}
		if warned < test.atLeast || warned > test.atMost {
			t.Errorf("%s: drift in %d%% of the trials", name, warned)
		}
	}
}
