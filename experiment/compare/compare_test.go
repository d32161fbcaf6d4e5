package compare

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
)

func TestEveryArmHasItsOwnName(t *testing.T) {
	c, err := New(Options{Commands: []string{"a", "a", "a"}, Names: []string{"a (2)"}})
	if err != nil || c.trials[0].Arms[1].Name != "a" || c.trials[0].Arms[2].Name != "a (3)" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestNoArmStartsAfterAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	runs := 0
	trial := trial{Comparison: &Comparison{}}
	err := trial.eachArm(ctx, experiment.Round{Order: []int{0, 1}}, func(int) error {
		interrupt()
		runs++
		return nil
	})
	if runs != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("%d arms ran: %v", runs, err)
	}
}

func TestRecordingWarningsArePassedOnOnce(t *testing.T) {
	session := &experiment.Session{Run: new(results.Run)}
	trial, a := trial{Comparison: &Comparison{session: session}}, newArm("old", "true")
	trial.warnOfRecording(a, []string{"12 samples were dropped", "misplaced"}, []string{"misplaced"})
	trial.warnOfRecording(a, []string{"1,300 samples were dropped", "throttled"}, nil)
	want := []string{"in a profile of old: 12 samples were dropped", "in a profile of old: throttled"}
	if !slices.Equal(session.Run.Warnings, want) {
		t.Errorf("got %q", session.Run.Warnings)
	}
}

func TestWhichEndingsAreCompared(t *testing.T) {
	clean, failed, left := ending{}, ending{status: 1}, ending{leftover: "sleep"}
	for _, test := range []struct {
		round []ending
		want  string // a + for each arm that keeps its figures
	}{
		{[]ending{failed}, "+"},
		{[]ending{clean, failed, left, clean}, "+--+"},
		{[]ending{failed, failed, clean, {status: 2}}, "++--"},
		{[]ending{failed, clean, left}, "-+-"},
		{[]ending{left, {leftover: "sh"}}, "++"},
		{[]ending{{status: notFound}, {status: notFound}}, "--"},
	} {
		for i, own := range test.round {
			if reason := whyNotComparable(test.round, i, own); (reason == "") != (test.want[i] == '+') {
				t.Errorf("%v: arm %d got %q, want %s", test.round, i, reason, test.want)
			}
		}
	}
	// As when the server that both commands use has died.
	if whyNotComparable([]ending{failed, failed}, 1, clean) == "" {
		t.Error("commands that began to fail together are still compared")
	}
}

func FuzzList(f *testing.F) {
	f.Add(`a,b`, `c\`)
	f.Fuzz(func(t *testing.T, a, b string) {
		escape := strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace
		got := List("v", escape(a)+","+escape(b)).Values
		if !strings.Contains(a+b, "\x00") && !slices.Equal(got, []string{a, b}) {
			t.Errorf("got %q", got)
		}
	})
}
