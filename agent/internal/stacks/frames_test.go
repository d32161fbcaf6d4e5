package stacks

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

func TestFramesDoNotDependOnTheStackBefore(t *testing.T) {
	a, b := &spaces.Object{Path: "a"}, &spaces.Object{Path: "b"}
	choices := []spaces.Space{nil, {{End: 1, Object: a}, {Start: 1, End: 2, Object: b}}, {{End: 1, Object: b}, {Start: 1, End: 2, Object: a}}}
	places, random := newFrames(), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		space, addresses := choices[random.IntN(len(choices))], make([]uint64, random.IntN(6))
		for i := range addresses {
			addresses[i] = random.Uint64N(3)
		}
		if got, want := places.AppendUser([]Frame{Lost}, space, addresses), places.lookUp([]Frame{Lost}, space, addresses); !slices.Equal(got, want) {
			t.Fatalf("%v: got %v, want %v", addresses, got, want)
		}
	}
}
