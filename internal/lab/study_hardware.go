package lab

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/walk"
)

var hardwareStudy = study{
	Study: results.Study{
		ID:    "hardware",
		Title: "Where this CPU's prefetcher loses the pattern, and how far ahead to prefetch",
		Charts: []results.Chart{
			walkMap("spread", "Uneven strides"),
			walkMap("lines", "Cache lines read forward in each tuple"),
			walkMap("distance", fmt.Sprintf("Software prefetch, with strides spread by %d%%", unevenSpread)),
			{Kind: results.HeatMap, Title: "The scan engine, by prefetch distance", X: "arm", Y: "table", Relative: true,
				Where: map[string]string{"sweep": "table"}},
		},
	},
	trials:    hardwareTrials,
	findings:  hardwareFindings,
	takesHeap: true,
	isMap:     true,
}

func walkMap(sweep, title string) results.Chart {
	return results.Chart{Kind: results.HeatMap, Title: title, Metric: results.NsPerTuple, X: "stride", Y: sweep, Where: map[string]string{"sweep": sweep}}
}

// unevenSpread, in percent, stands for tuples of varying length.
const unevenSpread = 50

// The control runs the prefetching code but never prefetches, because no page has that many tuples.
const (
	controlArm    = "control"
	beyondAnyPage = 291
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
	apply   func(*walk.Pattern, int)
}{
	{"spread", []int{0, 10, 25, unevenSpread, 75}, strides, func(p *walk.Pattern, percent int) { p.Spread = float64(percent) / 100 }},
	{"lines", []int{1, 2, 3, 4}, longStrides, func(p *walk.Pattern, lines int) { p.Lines = lines }},
	{"distance", append([]int{0}, distances...), strides, func(p *walk.Pattern, distance int) { p.Spread, p.Distance = unevenSpread/100.0, distance }},
}

func hardwareTrials(in Input) ([]trial, error) {
	tables, queries := []*table{}, map[*table][]string{}
	if in.Heap.Path != "" {
		t, err := heapTable(in.Heap)
		if err != nil {
			return nil, err
		}
		tables, queries[t] = append(tables, t), in.Heap.Queries
	} else {
		for _, filter := range [][2]string{{"large", "a = 0"}, {"t", "a = 0"}, {"t2", "a = 0"}, {"text8", "a1 = 'ZZZ'"}, {"wide", "a = 0"}, {"accounts", "aid = 0"}} {
			t := builtTable(spec(filter[0]), in)
			tables, queries[t] = append(tables, t), []string{countWhere(t, filter[1])}
		}
	}
	tried := distances
	if in.Quick {
		tried = []int{1, 4}
	}
	var groups [][]scanArm
	for _, t := range tables {
		params := map[string]string{"sweep": "table", "table": t.name}
		arms := []scanArm{newScanArm(scanlab.Baseline, t, params, queries[t]...)}
		control := newScanArm(scanlab.Prefetch, t, params, queries[t]...).atDistance(beyondAnyPage)
		control.Name = controlArm
		arms = append(arms, control)
		for _, distance := range tried {
			arms = append(arms, newScanArm(scanlab.Prefetch, t, params, queries[t]...).atDistance(distance))
		}
		groups = append(groups, arms)
	}
	scans, err := scanTrials(groups...)
	return append([]trial{walkTrial(in)}, scans...), err
}

func walkParams(sweep string, value, stride int) map[string]string {
	return map[string]string{"sweep": sweep, sweep: strconv.Itoa(value), "stride": strconv.Itoa(stride)}
}

func walkTrial(in Input) trial {
	// Most walks touch only part of a stretch, so it takes twice the memory to push it out of the cache.
	t := trial{bytes: in.dataBytes(), beyondCache: true}
	if !in.Quick {
		t.bytes *= 2
	}
	t.note = fmt.Sprintf("Walks through %s of 8 KiB pages, each load waiting for the one before. Strides are in bytes, and spreads in percent of the stride.",
		humanize.IBytes(uint64(t.bytes)))

	patterns := []walk.Pattern{{Order: walk.Shuffled, Stride: 512, Lines: 1}}
	t.arms = []arm{{Arm: experiment.Arm{Name: "shuffled"}}}
	for _, sweep := range sweeps {
		for _, value := range sweep.values {
			for _, stride := range sweep.strides {
				params := walkParams(sweep.name, value, stride)
				for order, name := range []string{walk.Forward: "forward", walk.Backward: "backward"} {
					pattern := walk.Pattern{Order: walk.Order(order), Stride: stride, Lines: 1}
					sweep.apply(&pattern, value)
					patterns = append(patterns, pattern)
					t.arms = append(t.arms, arm{Arm: experiment.Arm{Name: name, Params: params}})
				}
			}
		}
	}

	t.build = func(memory []byte) (workload, error) { return walkWorkload(memory, patterns), nil }
	return t
}
