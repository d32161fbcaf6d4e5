package flamegraph

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// visibleChanged is what some rounds of reordered might show.
func visibleChanged() *results.CodeChanges {
	change := func(path ...string) []results.CodeChange {
		return []results.CodeChange{{Event: "cpu-clock", Path: path, Base: 1000, Delta: -290}}
	}
	return &results.CodeChanges{Rounds: 10, Functions: change("visible"), Paths: change("main", "backwards", "loop2", "visible")}
}

// fills returns the colour of each frame of a picture, by name.
func fills(t *testing.T, g *Graph) map[string]string {
	t.Helper()
	byName := map[string]string{}
	for _, frame := range parseSVG(t, g).Frames {
		name, _, _ := strings.Cut(frame.Title, "\n")
		byName[name] = frame.Rect.Fill
	}
	return byName
}

func TestOnlyWhatTheRoundsShowIsColoured(t *testing.T) {
	var arm, baseline profiles.Rounds
	for round := range int64(8) {
		// One round's stall doubles the sum of stalls, which is far beyond sampling noise.
		stall := 5000 + 40_000*(round/7)
		for rounds, stacks := range map[*profiles.Rounds]testbed.Stacks{
			&arm:      {"main;new name;sort;sort;visible": {71_000 + round}, "main;stalls": {stall}, "main;added": {9000}},
			&baseline: {"main;old name;sort;sort;visible": {100_000 - round}, "main;stalls": {5000}},
		} {
			if err := rounds.Add(testbed.Profile("cpu-clock", stacks)); err != nil {
				t.Fatal(err)
			}
		}
	}
	options := Options{Base: baseline.Profile()}
	if got := fills(t, graph(t, arm.Profile(), options))["stalls"]; got != diverging[6].Fill {
		t.Errorf("by the sums alone stalls is %s, so this test shows nothing", got)
	}

	options.Changes = profiles.Compare(&arm, &baseline)
	cheaper := diverging[1].Fill
	want := map[string]string{
		"all": grey.Fill, "main": grey.Fill, "stalls": grey.Fill,
		"new name": cheaper, "sort": cheaper, "visible": cheaper, "added": newCode.Fill,
	}
	if diff := cmp.Diff(want, fills(t, graph(t, arm.Profile(), options))); diff != "" {
		t.Error(diff)
	}
}

func TestNoChangeIsColouredThatCannotBeKnown(t *testing.T) {
	for name, stacks := range map[string][2]testbed.Stacks{
		"lost samples":            {{"main;scan": {5000}, "[lost]": {5000}}, {"main;scan": {10_000}}},
		"another build's address": {{"main;server+0x20": {5000}}, {"main;server+0x10": {5000}}},
	} {
		g := graph(t, testbed.Profile("cycles", stacks[0]), Options{Base: testbed.Profile("cycles", stacks[1])})
		for frame, fill := range fills(t, g) {
			if fill != grey.Fill {
				t.Errorf("%s: %s is %s", name, frame, fill)
			}
		}
		if texts := fmt.Sprint(parseSVG(t, g).Texts); len(g.notes) != 1 || !strings.Contains(texts, g.notes[0][:40]) {
			t.Errorf("%s: the notes are %q, and the picture says %s", name, g.notes, texts)
		}
	}
}

// difference is as pprof makes it with -diff_base, or else with -base, before it merges equal samples:
// scan went from 800 to 600, and sort from 200 to 400.
func difference(marksBase bool) *profile.Profile {
	p := testbed.Profile("cycles", testbed.Stacks{"main;scan": {600}, "main;sort": {400}})
	for i, value := range []int64{-800, -200} {
		base := &profile.Sample{Location: p.Sample[i].Location, Value: []int64{value}}
		if marksBase {
			base.Label = map[string][]string{"pprof::base": {"true"}}
		}
		p.Sample = append(p.Sample, base)
	}
	return p
}

func TestPercentagesOfADifferenceAreThoseOfPprof(t *testing.T) {
	for marksBase, want := range map[bool]string{true: "cycles: -200 (-20.0%)", false: "cycles: -200 (-10.0%)"} {
		if got := parseSVG(t, graph(t, difference(marksBase), Options{})).Frames[2].Title; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
