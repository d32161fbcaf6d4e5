package lab

import (
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/readahead"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

var readaheadStudy = study{
	Study: results.Study{
		ID:    "readahead",
		Title: "Streaming reads under a sequential scan, from disk, page cache and buffer pool",
		Published: "Thomas Munro on pgsql-hackers, \"Streaming read-ready sequential scan code\", April 2024: " +
			"PostgreSQL on an i9-9900 with NVMe, 560,000 rows. " +
			"With 2 MB of kernel readahead, cold took 1,775 ms by block and 1,700 ms with all changes.",
		Metrics: []string{readahead.ReadCalls},
		Arms: map[string]results.Arm{
			"block":                {Description: "pins each block when the scan needs it"},
			"stream":               {Description: "pins ahead, and reads neighbouring blocks in one call"},
			"stream+fast":          {Description: "also bypasses its queue while blocks keep hitting"},
			"stream+prefetch":      {Description: "also has the CPU prefetch the next page's header"},
			"stream+fast+prefetch": {Description: "does both"},
		},
	},
	trials: readaheadTrials,
	claims: []claim{
		{"cold-no-change", "From disk, a stream is neither faster nor slower.", allOf(
			doesNotFall(againstBlock("stream", "cold")), doesNotRise(againstBlock("stream", "cold")))},
		{"stream-gains-warm", "From the page cache, a stream's fewer system calls gain 19%.",
			falls(againstBlock("stream", "warm")).by(19)},
		{"stream-loses-hot", "From the pool, a stream's bookkeeping costs 5.5%.",
			rises(againstBlock("stream", "hot")).by(5.5)},
		{"fast-path-recovers", "A fast path at distance 1 wins that back, with a gain of 5.2%.", allOf(
			falls(timeOf(row("stream+fast", "hot"), row("stream", "hot"))).by(5.2),
			premise(doesNotRise(againstBlock("stream+fast", "hot"))))},
		{"memory-prefetch-gains-hot",
			"From the pool, prefetching the next page's header gains 14%, and 15% with the fast path.", allOf(
				falls(timeOf(row("stream+prefetch", "hot"), row("stream", "hot"))).by(14),
				falls(timeOf(row("stream+fast+prefetch", "hot"), row("stream+fast", "hot"))).by(15))},
	},
}

func againstBlock(reader, state string) effect {
	return timeOf(row(reader, state), row("block", state))
}

// readers holds the published milliseconds: cold, warm and hot.
var readers = []struct {
	name      string
	published [3]float64
}{
	{"block", [...]float64{2479, 886, 200}},
	{"stream", [...]float64{2498, 716, 211}},
	{"stream+fast", [...]float64{2493, 711, 200}},
	{"stream+prefetch", [...]float64{2499, 716, 182}},
	{"stream+fast+prefetch", [...]float64{2505, 710, 170}},
}

func readaheadTrials(in Input) (trials []trial) {
	for i, cache := range []experiment.Cache{experiment.Cold, experiment.Warm, experiment.Hot} {
		recipe := readahead.Recipe{Wide: in.table("wide"), Cache: cache, Scratch: workload.Scratch(in.Scratch)}
		var arms []arm
		for _, r := range readers {
			params := map[string]string{"cache": string(cache)}
			arms = append(arms, newArm(r.name, params).withPublished(r.published[i]/1000))
			recipe.Arms = append(recipe.Arms, r.name)
		}
		trials = append(trials, trial{arms: arms, recipe: recipe})
	}
	return trials
}
