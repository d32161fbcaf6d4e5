package lab

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// noisy returns ten rounds around a value, with noise that no other value shares.
func noisy(source results.Source, value, noise float64) results.Metric {
	var samples []float64
	for round := range 10 {
		samples = append(samples, value*(1+noise*float64((round*int(value*1000))%7-3)/3))
	}
	return results.Measured(source, "", samples)
}

func publishedRows(remote results.Source) rows {
	var all rows
	for arm, figures := range numaPublished {
		for i, placement := range experiment.AllPlacements {
			source := results.Kernel
			if i > 0 {
				source = remote
			}
			all = append(all, results.Row{Arm: arm, Placement: string(placement), Metrics: map[string]results.Metric{
				results.Time:          noisy(source, figures[i][0], 0.002),
				results.LLCMissRatio:  noisy(results.PMU, figures[i][1]/100, 0.002),
				results.LLCLoadMisses: noisy(results.PMU, figures[i][1]*1e6, 0.002),
			}})
		}
	}
	return all
}

// studyAsPublished returns rows that have just the published times.
func studyAsPublished(s *study) (all rows) {
	if s == &numaStudy {
		return publishedRows(results.Kernel)
	}
	for _, trial := range s.trials(Input{}) {
		for _, a := range trial.arms {
			if figure, ok := a.published[numa.Local][results.Time]; ok {
				metrics := map[string]results.Metric{results.Time: noisy(results.Kernel, figure.Value, 0)}
				all = append(all, results.Row{Arm: a.Name, Params: a.Params, Placement: "local", Metrics: metrics})
			}
		}
	}
	return all
}

// This checks the size in each claim against the times in the study's table.
func TestPublishedFiguresBearOutTheirClaims(t *testing.T) {
	exceptions := map[string]string{
		"last-column-gains": "fails, smaller", // The table has the CPU that gained only on the first column.
		"defragment-gains":  "holds, size unclear",
	}
	judged := 0
	for _, s := range studies {
		published := studyAsPublished(s)
		for _, c := range s.claims {
			if len(published) == 0 {
				continue
			}
			got := c.judge(s.ID, published)
			if got.Verdict == results.Unmeasurable {
				continue
			}
			judged++
			if want := cmp.Or(exceptions[c.id], "holds, as published"); got.Outcome() != want {
				t.Errorf("%s: %s (%s), want %s", c.id, got.Outcome(), got.Evidence, want)
			}
		}
	}
	if judged != 23 {
		t.Errorf("the published times decide %d claims, want 23", judged)
	}
}

func TestProjectionsDecideNothing(t *testing.T) {
	for _, c := range numaStudy.claims {
		want := "holds, as published"
		if slices.Contains([]string{"remote-is-slower", "interleave-is-between", "reorder-closes-gap"}, c.id) {
			want = "unmeasurable"
		}
		if got := c.judge("numa", publishedRows(results.Projected)); got.Outcome() != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

// interval is an effect with an interval of changes, in percent.
func interval(low, high float64) effect {
	return constant(results.Comparison{Ratio: 1 + (low+high)/200, Low: 1 + low/100, High: 1 + high/100})
}

func outcome(t test, r rows) string { return claim{test: t}.judge("", r).Outcome() }

func TestDirectionAndSize(t *testing.T) {
	slower := func(low, high float64) test { return rises(interval(low, high)).byRange(15, 25) }
	for i, c := range []struct {
		test test
		want string
	}{
		{slower(5.5, 6.6), "holds, smaller"},
		{slower(12.7, 15.2), "holds, size unclear"},
		{slower(16, 24), "holds, as published"},
		{slower(26, 40), "holds, larger"},
		{slower(-3, 4), "unclear, smaller"},
		{slower(-3, 40), "unclear"},
		{slower(-20, -16), "fails, smaller"},
		{slower(math.NaN(), math.NaN()), "unclear"},
		{allOf(slower(5.5, 6.6), slower(12.7, 15.2)), "holds, smaller"},
		{allOf(slower(16, 24), slower(26, 40)), "holds, larger"},
		{allOf(slower(16, 24), premise(falls(interval(2, 3)))), "fails, smaller"},
		{allOf(slower(16, 24), premise(falls(interval(-3, 3)))), "unclear"},
		{falls(interval(-9.9, -6.1)).by(8), "holds, as published"},
		{falls(interval(-5.9, -5)).by(8), "holds, smaller"},
		{falls(interval(-12, -10.1)).by(8), "holds, larger"},
		{falls(interval(-12, -10.1)), "holds, size unclear"},
		{falls(interval(-0.8, -0.2)).by(8), "fails, smaller"},
		{doesNotFall(interval(-0.8, -0.2)), "holds, as published"},
		{doesNotFall(interval(-1.3, -0.3)), "unclear"},
		{doesNotFall(interval(-5, -4)), "fails, larger"},
		{falls(interval(-6, -5)).undoing(interval(5.4, 5.6)), "holds, as published"},
		{falls(interval(-6, -5)).undoing(interval(29, 31)), "holds, smaller"},
		{falls(timeOf(reorder, baseline)).by(8), "unmeasurable"},
	} {
		if got := outcome(c.test, rows{{Arm: "other"}}); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestNoIntervalSatisfiesAClaimAndItsOpposite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Many ends fall exactly on a threshold, and most others near one.
	percent := func() float64 {
		return []float64{float64(random.IntN(9)-4) / 2, random.NormFloat64(), 20 * random.NormFloat64()}[random.IntN(3)]
	}
	opposite := map[results.Verdict]results.Verdict{results.Holds: results.Fails, results.Fails: results.Holds, results.Unclear: results.Unclear}
	seen := map[results.Size]bool{}
	for range 20_000 {
		a, b, published := percent(), percent(), 1+math.Abs(percent())
		low, high := min(a, b), max(a, b)
		e := interval(low, high)
		fall, rise := falls(e).by(published).judge(nil), rises(e).by(published).judge(nil)
		noFall, noRise := doesNotFall(e).judge(nil), doesNotRise(e).judge(nil)
		if noFall.verdict != opposite[fall.verdict] || noRise.verdict != opposite[rise.verdict] {
			t.Fatalf("[%v, %v]: falls %v and not %v; rises %v and not %v", low, high, fall, noFall, rise, noRise)
		}

		holding := 0
		for _, j := range []judgement{fall, rise, allOf(doesNotFall(e), doesNotRise(e)).judge(nil)} {
			if j.verdict == results.Holds {
				holding++
			} else if j.size == results.AsPublished {
				t.Fatalf("[%v, %v] against %v: %v", low, high, published, j)
			}
		}
		if holding > 1 {
			t.Fatalf("[%v, %v] is more than one of lower, higher and unchanged", low, high)
		}

		// Evidence that is more precise never overturns a verdict or a size.
		narrower := falls(interval(low, min(low+(high-low)*random.Float64(), high))).by(published).judge(nil)
		if fall.verdict != results.Unclear && narrower.verdict != fall.verdict || fall.size != results.SizeUnclear && narrower.size != fall.size {
			t.Fatalf("[%v, %v] against %v: %v, but a part of it: %v", low, high, published, fall, narrower)
		}
		seen[fall.size] = true
	}
	if len(seen) != 4 {
		t.Errorf("the intervals had only the sizes %v", seen)
	}
}

func timedRow(arm string, seconds, noise float64, params map[string]string) results.Row {
	return results.Row{Arm: arm, Params: params, Metrics: map[string]results.Metric{results.Time: noisy(results.Kernel, seconds, noise)}}
}

func TestAGainThatWasNeverThereCannotShrink(t *testing.T) {
	small, large := map[string]string{"size": "1x"}, map[string]string{"size": "10x"}
	losses := rows{
		timedRow("baseline", 1, 0, small), timedRow("prefetch", 1.02, 0, small),
		timedRow("baseline", 1, 0, large), timedRow("prefetch", 1.06, 0, large),
	}
	if got := sortStudy.claims[1].judge("sort", losses); got.Verdict != results.Fails {
		t.Errorf("got %+v", got)
	}
}

func TestLosingTheGainMeansLosingMostOfIt(t *testing.T) {
	for _, c := range []struct {
		specialised, variable, noise float64
		want                         string
	}{
		{0.904, 0.913, 0.002, "? No, it keeps"},
		{0.904, 0.991, 0.002, "? Yes, it loses"},
		{0.904, 0.953, 0.05, "? Unclear"},
		{0.999, 1.051, 0.002, "? There is no clear gain"},
	} {
		measured := rows{timedRow("hoisted", 1, 0, nil), timedRow("specialised", c.specialised, 0, nil), timedRow("variable-flags", c.variable, c.noise, nil)}
		if got := collectFindings(measured); !strings.Contains(got[0], c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSummaryCountsSizes(t *testing.T) {
	got := Summary([]results.Claim{
		{Verdict: results.Holds, Size: results.Smaller}, {Verdict: results.Holds, Size: results.Smaller},
		{Verdict: results.Holds, Size: results.Larger}, {Verdict: results.Fails, Size: results.Smaller},
	})
	const want = "Of 4 published claims, 3 hold: 0 at the published size, 2 smaller, 1 larger and 0 of unclear size.\n" +
		"Of the rest, 1 fails, 0 are unclear and 0 cannot be measured here."
	if got != want {
		t.Errorf("got %q", got)
	}
}
