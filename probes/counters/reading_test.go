package counters

import (
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/quick"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
)

func TestScale(t *testing.T) {
	task := func(value, running, enabled int64) tally {
		return tally{value: value, running: running, taskEnabled: enabled}
	}
	cpu := func(value, running, enabled int64) tally {
		return tally{value: value, running: running, cpuEnabled: enabled}
	}
	one, sum, hybrid := [][]int{{0}}, [][]int{{0, 1}}, [][]int{{0}, {1}}
	for _, test := range []struct {
		name         string
		slots        [][]int
		tallies      []tally
		partial      bool
		value, share float64
	}{
		{"all the time", one, []tally{task(70, 100, 100)}, false, 70, 1},
		{"a quarter of it", one, []tally{task(70, 25, 100)}, false, 280, 0.25},
		{"never scheduled", one, []tally{task(0, 0, 100)}, false, 0, 0},
		{"a thread that slept throughout", one, []tally{{}}, false, 0, 1},
		{"a sum in one group", sum, []tally{task(10, 50, 100), task(5, 50, 100)}, false, 30, 0.5},
		{"a sum in two groups", sum, []tally{task(10, 50, 100), task(5, 25, 100)}, false, 40, 0.25},
		{"a sum with a term never scheduled", sum, []tally{task(10, 50, 100), task(0, 0, 100)}, false, 0, 0},
		{"a thread on both kinds of core", hybrid, []tally{task(30, 30, 100), task(700, 70, 100)}, false, 730, 1},
		{"a thread on one kind", hybrid, []tally{task(0, 0, 100), task(700, 100, 100)}, false, 700, 1},
		{"hybrid and multiplexed", hybrid, []tally{task(15, 15, 100), task(350, 35, 100)}, false, 730, 0.5},
		{"CPUs of both kinds", hybrid, []tally{cpu(30, 400, 400), cpu(700, 800, 800)}, false, 730, 1},
		{"an event of one kind of core", one, []tally{task(700, 70, 100)}, true, 700, 1},
		{"the same, multiplexed on whole CPUs", one, []tally{cpu(700, 50, 100)}, true, 1400, 0.5},
		{"the same, on the other kind", one, []tally{task(0, 0, 100)}, true, 0, 0},
	} {
		if value, share := (Reading{tallies: test.tallies}).scale(test.slots, test.partial); value != test.value || share != test.share {
			t.Errorf("%s: got %g for %g of the time, want %g for %g", test.name, value, share, test.value, test.share)
		}
	}
}

func TestCountSaysWhatSchedulingDid(t *testing.T) {
	e := planned{Event: perfevent.Unseal(must(events.Parse("task-clock"))[0]), slots: [][]int{{0}}, apart: true}
	if c := (Reading{tallies: []tally{{taskEnabled: 100}}}).count(e); !strings.Contains(c.Unavailable, "never got a free counter") {
		t.Errorf("never scheduled: got %+v", c)
	}
	if c := (Reading{tallies: []tally{{value: 1, running: 50, taskEnabled: 100}}}).count(e); c.Running != 0.5 || !strings.Contains(c.Note, "other times") {
		t.Errorf("split from its ratio: got %+v", c)
	}
}

func TestSubUndoesAdd(t *testing.T) {
	reading := func(n [4]int64) Reading { return Reading{tallies: []tally{{n[0], n[1], n[2], n[3]}}} }
	property := func(a, b [4]int64) bool {
		return slices.Equal(Reading{}.Add(reading(a)).Add(reading(b)).Sub(reading(b)).tallies, reading(a).tallies)
	}
	if err := quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
