package lab

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/extsort"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

var sortStudy = study{
	Study: results.Study{
		ID:    "sort",
		Title: "Prefetching tuples while an external sort writes its runs",
		Published: "Peter Geoghegan on pgsql-hackers, " +
			`"Memory prefetching while sequentially fetching from SortTuple array, tuplestore", ` +
			"late 2015: CREATE INDEX on POWER7 with 1 GB of memory, on 50, 100, 250 and 500 million tuples.",
		Arms:    map[string]results.Arm{"prefetch": {Description: "prefetches ahead of the tuple that it writes"}},
		Metrics: []string{extsort.WriteTime},
		Charts: []results.Chart{
			{Kind: results.Line, Title: "The whole sort", Relative: true, X: "size"},
			{Kind: results.Line, Title: "Writing the runs", Metric: extsort.WriteTime, Relative: true, X: "size"},
		},
	},
	trials: sortTrials,
	claims: []claim{
		{"write-prefetch-gains",
			"Prefetching tuples as runs are written speeds the whole sort up, by 7.7% at the smallest size.",
			falls(prefetchGain("1x")).by(7.7)},
		{"gain-shrinks-with-size", "The gain shrinks as the sort grows, to 4.0% at ten times the size.", allOf(
			premise(falls(prefetchGain("1x"))),
			// From a gain of 7.7% to one of 4.0%, the ratio of the times rises by 4.0%.
			rises(changeInChange(results.Time,
				row("prefetch", "10x"), row("baseline", "10x"),
				row("prefetch", "1x"), row("baseline", "1x"))).by(4))},
	},
}

// sortSizes are in tenths of the largest, with the published seconds.
var sortSizes = []struct {
	tenths             int
	baseline, prefetch float64
}{{1, 82.1, 75.8}, {2, 188.5, 174.3}, {5, 535, 517}, {10, 1118, 1073}}

// sortRows returns the rows of the largest sort.
func sortRows(in Input) int {
	switch {
	case in.Rows > 0:
		return in.Rows
	case in.Quick:
		return 1_000_000
	}
	// Prefetching can gain nothing unless a run exceeds the cache. A run is 4/5 of a tenth of these rows.
	runRows := min(cacheMultiple*in.CacheBytes, extsort.MaxMemory) / extsort.MemoryPerTuple
	const million = 1_000_000
	return max(12, int(runRows*10*5/4/million)+1) * million
}

func sortTrials(in Input) (trials []trial) {
	largest := sortRows(in)
	note := fmt.Sprintf("Size 10x is %s index tuples.", humanize.Comma(int64(largest)))
	for _, size := range sortSizes {
		params := map[string]string{"size": fmt.Sprintf("%dx", size.tenths)}
		trials = append(trials, trial{
			arms: []arm{
				newArm("baseline", params).withPublished(size.baseline),
				newArm("prefetch", params).withPublished(size.prefetch),
			},
			recipe: extsort.Recipe{
				Rows: max(largest*size.tenths/10, 1),
				// A run is four fifths of the smallest sort, so that even this one has to merge.
				RunRows: largest / 10 * 4 / 5,
				Scratch: workload.Scratch(in.Scratch),
				Arms:    []extsort.Arm{{}, {Prefetch: true}},
			},
			note: note,
		})
	}
	return trials
}
