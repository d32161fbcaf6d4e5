package lab

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

var hardwareStudy = study{
	Study: results.Study{
		ID:    "hardware",
		Title: "Where this CPU's prefetcher loses the pattern, and how far ahead to prefetch",
		Arms: map[string]results.Arm{
			"shuffled": {Description: "walks in an order that no prefetcher can follow"},
			"forward":  {Description: "walks each page at rising addresses"},
			"backward": {Description: "walks each page at falling addresses, as a scan meets its tuples"},
			controlArm: {Role: results.Control, Description: controlDescription},
		},
		Charts: []results.Chart{
			heatMap("spread", "Uneven strides"),
			heatMap("lines", "Cache lines read forward in each tuple"),
			heatMap("distance", fmt.Sprintf("Software prefetch, with strides spread by %d%%", unevenSpread)),
			{Kind: results.HeatMap, Title: "The scan engine, by prefetch distance", X: "arm", Y: "table", Relative: true,
				Where: map[string]string{"sweep": "table"},
				Note:  "The control " + controlDescription + ". A distance helps only if it gains on that too."},
		},
	},
	trials:    hardwareTrials,
	findings:  hardwareFindings,
	takesHeap: true,
	isSweep:   true,
}

func heatMap(sweep, title string) results.Chart {
	return results.Chart{
		Kind: results.HeatMap, Title: title, Metric: results.NsPerTuple,
		X: "stride", Y: sweep, Where: map[string]string{"sweep": sweep},
	}
}

// unevenSpread, in percent, stands for tuples of varying length.
const unevenSpread = 50

const (
	controlArm         = "control"
	controlDescription = "runs the prefetching code but never prefetches"
	beyondAnyPage      = engine.MaxDistance // the control's distance: no page has that many tuples
)

var (
	strides     = []int{64, 96, 128, 192, 256, 512, 1024, 2048}
	longStrides = strides[4:] // with room for several lines
	distances   = []int{1, 2, 4, 8, 16, 32}
)

// sweeps each vary one thing against the stride, in both directions.
var sweeps = []struct {
	name    string
	values  []int
	strides []int
	apply   func(*engine.Walk, int)
}{
	{"spread", []int{0, 10, 25, unevenSpread, 75}, strides, func(p *engine.Walk, percent int) {
		p.Spread = float64(percent) / 100
	}},
	{"lines", []int{1, 2, 3, 4}, longStrides, func(p *engine.Walk, lines int) {
		p.Lines = lines
	}},
	{"distance", append([]int{0}, distances...), strides, func(p *engine.Walk, distance int) {
		p.Spread = unevenSpread / 100.0
		p.Distance = distance
	}},
}

func hardwareTrials(in Input) []trial {
	trials := []trial{walkTrial(in)}
	if in.Heap.Path != "" {
		return append(trials, distanceTrial(in, filepath.Base(in.Heap.Path), in.Heap.table(), in.Heap.Queries...))
	}
	for _, t := range []struct{ name, filter string }{
		{"large", "a = 0"}, {"t", "a = 0"}, {"t2", "a = 0"}, {"text8", "a1 = 'ZZZ'"},
		{"wide", "a = 0"}, {"accounts", "aid = 0"},
	} {
		trials = append(trials, distanceTrial(in, t.name, in.table(t.name), countWhere(t.name, t.filter)))
	}
	return trials
}

func distanceTrial(in Input, name string, t workload.Table, queries ...string) trial {
	tried := distances
	if in.Quick {
		tried = []int{1, 4}
	}
	params := map[string]string{"sweep": "table", "table": name}
	prefetch := newScanArm(scanlab.Prefetch, t, params, queries...)
	control := prefetch.atDistance(beyondAnyPage)
	control.Name = controlArm
	arms := []scanArm{newScanArm(scanlab.Baseline, t, params, queries...), control}
	for _, distance := range tried {
		arms = append(arms, prefetch.atDistance(distance))
	}
	return scanTrial(arms...)
}

func walkParams(sweep string, value, stride int) map[string]string {
	return map[string]string{"sweep": sweep, sweep: strconv.Itoa(value), "stride": strconv.Itoa(stride)}
}

func walkTrial(in Input) trial {
	// Most walks touch only some lines of a region, so it takes twice the memory to evict them from the cache.
	recipe := engine.Walks{Bytes: in.dataBytes(), Arms: []engine.Walk{{Order: engine.Shuffled, Stride: 512, Lines: 1}}}
	if !in.Quick {
		recipe.Bytes *= 2
	}
	arms := []arm{newArm(string(engine.Shuffled), nil)}
	for _, sweep := range sweeps {
		for _, value := range sweep.values {
			for _, stride := range sweep.strides {
				for _, order := range []engine.Order{engine.Forward, engine.Backward} {
					walk := engine.Walk{Order: order, Stride: stride, Lines: 1}
					sweep.apply(&walk, value)
					arms = append(arms, newArm(string(order), walkParams(sweep.name, value, stride)))
					recipe.Arms = append(recipe.Arms, walk)
				}
			}
		}
	}
	return trial{arms: arms, recipe: recipe}
}
