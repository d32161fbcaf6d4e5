package postgres

import (
	"slices"
	"testing"
)

func TestCondenseWarnings(t *testing.T) {
	plans := (&output{plan: []string{"Sort"}}).planDifference(&output{plan: []string{"Limit"}}, "b", "a")
	got, listings := condenseWarnings([]string{
		"query q10: a spilled", "the host\nis busy", "query q2: a spilled", "query q1: a spilled", "query q1: b spilled",
		"query q2: " + plans,
	})
	want := []string{
		"queries q1, q2, q10: a spilled", "the host\nis busy", "query q1: b spilled",
		"query q2: b and a use different plans, which --verbose and the page show",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(listings) != 1 || !slices.Equal(listings[0].Lines, []string{"  b:", "    Sort", "  a:", "    Limit"}) {
		t.Errorf("got the listings %q", listings)
	}
}
