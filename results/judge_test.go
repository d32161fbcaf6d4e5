package results

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func timed(arm, placement string, source Source, samples ...float64) Row {
	return Row{Arm: arm, Placement: placement, Metrics: map[string]Metric{
		Time:     Measured(source, Seconds, samples),
		"cycles": Unavailable("no PMU"),
	}}
}

func TestJudge(t *testing.T) {
	other := timed("b", "local", Kernel, 7, 7, 7)
	other.Params = map[string]string{"size": "2"}
	failed := timed("c", "remote", Kernel, 1, 1, 1)
	failed.Error = "pages on the wrong node"
	run := Run{Rows: []Row{
		timed("a", "local", Kernel, 10, 20, 30), timed("b", "local", Kernel, 8, 16, 24), other,
		timed("a", "remote", Kernel, 15, 30, 45), timed("b", "remote", Kernel, 9, 18, 27), failed,
		timed("a", "interleave", Projected, 12, 24, 36), timed("b", "interleave", Projected, 6, 12, 18),
	}}
	run.Judge()

	remote, projected := run.Find("", "b", "remote", nil), run.Find("", "b", "interleave", nil)
	for name, test := range map[string]struct {
		got     map[string]Comparison
		ratio   float64
		verdict Verdict
	}{
		"against the baseline":  {remote.VersusBaseline, 0.6, Lower},
		"penalty":               {remote.VersusLocal, 1.125, Higher},
		"change in the penalty": {remote.PenaltyChange, 0.75, Lower},
		"projected":             {projected.VersusBaseline, 0.5, Unclear},
		"projected penalty":     {projected.VersusLocal, 0.75, Unclear},
	} {
		c, measured := test.got[Time], test.verdict != Unclear
		if len(test.got) != 1 || math.Abs(c.Ratio-test.ratio) > 1e-9 || c.Verdict != test.verdict || c.HasInterval() != measured || c.Projected == measured {
			t.Errorf("%s: got %#v, want only time, %v and %s", name, test.got, test.ratio, test.verdict)
		}
	}
	for _, row := range []*Row{&run.Rows[0], run.Find("", "b", "local", other.Params), run.Find("", "c", "remote", nil)} {
		if len(row.VersusBaseline)+len(row.VersusLocal)+len(row.PenaltyChange) > 0 {
			t.Errorf("%s under %s has nothing to be compared with, but was", row.Arm, row.Placement)
		}
	}
}

func TestJudgeWarnsOfNoise(t *testing.T) {
	for want, pace := range map[string]func(round int) float64{
		"":               func(int) float64 { return 1 },
		"drifted by +11": func(round int) float64 { return 1 + 0.011*float64(round) },
		"2 of 40":        func(round int) float64 { return 1 + float64(round/19) },
	} {
		r := rand.New(rand.NewPCG(1, 2))
		var run Run
		for _, arm := range []string{"a", "b"} {
			samples := make([]float64, 20)
			for round := range samples {
				samples[round] = pace(round) * (1 + 0.001*r.NormFloat64())
			}
			run.Rows = append(run.Rows, timed(arm, "local", Kernel, samples...))
		}
		run.Judge()
		run.Judge()
		if len(run.Warnings) != min(len(want), 1) || !strings.Contains(strings.Join(run.Warnings, ""), want) {
			t.Errorf("got %q, want %q", run.Warnings, want)
		}
	}
}

func TestJudgeAllowsForTheNumberOfQueries(t *testing.T) {
	judge := func(queries ...string) (verdicts []Verdict) {
		var run Run
		for _, query := range queries {
			for _, row := range []Row{timed("a", "local", Kernel, 100, 100, 100), timed("b", "local", Kernel, 94, 95, 96)} {
				row.Params = map[string]string{"query": query}
				run.Rows = append(run.Rows, row)
			}
		}
		run.Judge()
		for _, query := range queries {
			verdicts = append(verdicts, run.Find("", "b", "local", map[string]string{"query": query}).VersusBaseline[Time].Verdict)
		}
		return verdicts
	}
	if got := judge("q1"); got[0] != Lower {
		t.Errorf("a query alone is %v", got)
	}
	if got := judge("q1", "q2", allQueries); got[0] != Unclear || got[1] != Unclear || got[2] != Lower {
		t.Errorf("got %v, want a clear change only in the mean", got)
	}
}
