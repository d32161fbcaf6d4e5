package lab

import (
	"path/filepath"
	"strings"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
)

var numaStudy = study{
	Study: results.Study{
		ID:    "numa",
		Title: "Prefetching and reordering a sequential scan, with local, remote and interleaved memory",
		Published: "Andres Freund, " + prefetchThread + ", November 2022: " +
			"PostgreSQL on a two-socket host, 50 million rows, three rounds.",
		Arms: map[string]results.Arm{
			"baseline":         {Description: "checks visibility in item order, then runs tuple by tuple, as the server does"},
			"prefetch":         {Description: prefetchDescription},
			"reorder":          {Description: reorderDescription},
			"reorder+prefetch": {Description: "does both"},
			"early":            {Description: "prefetches tuple headers ahead of the visibility check"},
			"lookahead":        {Description: "prefetches the whole next page while it works on this one"},
			"tuned":            {Description: "replaces the executor with vector loops, and looks ahead"},
			"stream": {
				Role:        results.Floor,
				Description: "loads one word of every cache line and answers no query, so it is not a contender",
			},
		},
	},
	placements: experiment.AllPlacements,
	trials:     numaTrials,
	takesHeap:  true,
	claims: []claim{
		{"remote-is-slower", "Remote memory slows the baseline, by 5.5%.", rises(remotePenalty).by(5.5)},
		{"interleave-is-between", "Interleaved memory lies between local and remote, 2.7% from each.", allOf(
			rises(timeOf(baseline.under(numa.Interleave), baseline.under(numa.Local))).by(2.7),
			rises(timeOf(baseline.under(numa.Remote), baseline.under(numa.Interleave))).by(2.7))},
		{"prefetch-no-help", "Prefetching the next tuple does not help once visibility checks have loaded it.",
			doesNotFall(timeOf(row("prefetch"), baseline))},
		{"reorder-cuts-misses", "Checking visibility at rising addresses cuts cache misses, from 74% to 48%.",
			firstMeasurable(
				allOf(
					falls(change(results.LLCMissRatio, reorder, baseline)).by(35),
					premise(falls(change(results.LLCLoadMisses, reorder, baseline)))),
				// Slow loads are not what was published, so they give only the direction.
				falls(change(results.SlowLoads, reorder, baseline)))},
		{"reorder-is-faster", "Checking visibility at rising addresses is faster, by 2.4%.",
			falls(timeOf(reorder, baseline)).by(2.4)},
		{"reorder-closes-gap", "Reordering closes the gap between local and remote memory.", allOf(
			premise(rises(remotePenalty)),
			falls(changeInChange(results.Time,
				reorder.under(numa.Remote), reorder.under(numa.Local),
				baseline.under(numa.Remote), baseline.under(numa.Local))).undoing(remotePenalty))},
	},
}

var (
	baseline, reorder = row("baseline"), row("reorder")
	remotePenalty     = timeOf(baseline.under(numa.Remote), baseline.under(numa.Local))
)

// numaPublished holds seconds and the LLC miss percentage, in the order of AllPlacements.
var numaPublished = map[string][][2]float64{
	"baseline":         {{31.612, 74.03}, {33.350, 72.12}, {32.465, 71.33}},
	"prefetch":         {{32.034, 73.54}, {33.425, 71.30}, {33.176, 72.60}},
	"reorder+prefetch": {{31.644, 42.80}, {32.428, 49.57}, {32.590, 46.23}},
	"reorder":          {{30.863, 48.05}, {30.907, 44.33}, {30.440, 45.13}},
}

var numaQueries = []string{
	"select count(*) from large where c is not null",
	"select sum(a), sum(b), sum(c) from large",
	"select sum(c) from large",
}

func numaTrials(in Input) []trial {
	name, table := "large", in.table("large")
	queries, published := numaQueries, numaPublished
	if in.Heap.Path != "" {
		name, table = filepath.Base(in.Heap.Path), in.Heap.table()
		queries, published = in.Heap.Queries, nil
	}

	var arms []scanArm
	for _, variant := range append(scanlab.Variants(), "stream") {
		a := newScanArm(variant, table, map[string]string{"table": name}, queries...)
		a.onRequest = variant == scanlab.Early
		a.published = map[numa.Placement]map[string]results.Figure{}
		for i, figures := range published[a.Name] {
			a.published[experiment.AllPlacements[i]] = map[string]results.Figure{
				results.Time:         {Value: figures[0], Unit: results.Seconds},
				results.LLCMissRatio: {Value: figures[1] / 100, Unit: results.Share},
			}
		}
		arms = append(arms, a)
	}
	t := scanTrial(arms...)
	if in.Heap.Path == "" {
		t.note = "A round is: " + strings.Join(queries, "; ") + "."
	}
	return []trial{t}
}
