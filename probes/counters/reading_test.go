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
	task := func(value, running, enabled int64) rawCount {
		return rawCount{value: value, running: running, enabled: enabled}
	}
	cpu := func(value, running, enabled int64) rawCount {
		return rawCount{value: value, running: running, enabled: enabled, perCPU: true}
	}
	one, sum, hybrid := [][]int{{0}}, [][]int{{0, 1}}, [][]int{{0}, {1}}
	for _, test := range []struct {
		name         string
		slots        [][]int
		raw          []rawCount
		partial      bool
		value, share float64
	}{
		{"all the time", one, []rawCount{task(70, 100, 100)}, false, 70, 1},
		{"a quarter of it", one, []rawCount{task(70, 25, 100)}, false, 280, 0.25},
		{"never scheduled", one, []rawCount{task(0, 0, 100)}, false, 0, 0},
		{"a thread that slept throughout", one, []rawCount{{}}, false, 0, 1},
		{"a sum in one group", sum, []rawCount{task(10, 50, 100), task(5, 50, 100)}, false, 30, 0.5},
		{"a sum in two groups", sum, []rawCount{task(10, 50, 100), task(5, 25, 100)}, false, 40, 0.25},
		{"a sum with a term never scheduled", sum, []rawCount{task(10, 50, 100), task(0, 0, 100)}, false, 0, 0},
		{"a thread on both kinds of core", hybrid, []rawCount{task(30, 30, 100), task(700, 70, 100)}, false, 730, 1},
		{"a thread on one kind", hybrid, []rawCount{task(0, 0, 100), task(700, 100, 100)}, false, 700, 1},
		{"hybrid and multiplexed", hybrid, []rawCount{task(15, 15, 100), task(350, 35, 100)}, false, 730, 0.5},
		{"CPUs of both kinds", hybrid, []rawCount{cpu(30, 400, 400), {}, {}, cpu(700, 800, 800)}, false, 730, 1},
		{"an event of one kind of core", one, []rawCount{task(700, 70, 100)}, true, 700, 1},
		{"the same, multiplexed on whole CPUs", one, []rawCount{cpu(700, 50, 100)}, true, 1400, 0.5},
		{"the same, on the other kind", one, []rawCount{task(0, 0, 100)}, true, 0, 0},
		{"a busy CPU among idle ones", one, append(slices.Repeat([]rawCount{cpu(0, 100, 100)}, 63), cpu(500, 50, 100)), false, 1000, 0.5},
		{"a busy thread and a quiet one", one, []rawCount{task(300, 25, 100), task(100, 100, 100), {}}, false, 1300, 400. / 1300},
		{"a thread that never had a counter", one, []rawCount{task(300, 300, 300), task(0, 0, 100)}, false, 400, 0.75},
	} {
		reading := Reading{plan: &plan{slots: len(slices.Concat(test.slots...))}, raw: test.raw}
		if value, share := reading.scale(test.slots, test.partial); value != test.value || share != test.share {
			t.Errorf("%s: got %g for %g of the time, want %g for %g", test.name, value, share, test.value, test.share)
		}
	}
}

func TestCountSaysWhatSchedulingDid(t *testing.T) {
	e := planned{Event: perfevent.Unseal(must(events.Parse("task-clock"))[0]), slots: [][]int{{0}}, apart: true}
	if c := (Reading{plan: &plan{slots: 1}, raw: []rawCount{{enabled: 100}}}).count(e); !strings.Contains(c.Unavailable, "never got a free counter") {
		t.Errorf("never scheduled: got %+v", c)
	}
	if c := (Reading{plan: &plan{slots: 1}, raw: []rawCount{{value: 1, running: 50, enabled: 100}}}).count(e); c.Running != 0.5 || !strings.Contains(c.Note, "other times") {
		t.Errorf("split from its ratio: got %+v", c)
	}
}

func TestSubUndoesAdd(t *testing.T) {
	reading := func(n [3]int64) Reading { return Reading{raw: []rawCount{{n[0], n[1], n[2], true}}} }
	property := func(a, b [3]int64) bool {
		return slices.Equal(Reading{}.Add(reading(a)).Add(reading(b)).Sub(reading(b)).raw, reading(a).raw)
	}
	if err := quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
