package lab

import (
	"fmt"
	"strconv"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
)

var columnsStudy = study{
	Study: results.Study{
		ID:    "columns",
		Title: "Prefetching the next tuple's first line, as the filter moves to later columns",
		Published: prefetchThread + ", 2022, 10 million rows: " +
			"t2 by David Rowley on Zen 2, and text8 by John Naylor on a Core i7-10750H. " +
			"On t2, a Xeon E5-2650 v2 gained 2% to 9% on every column and an Apple M1 nothing. " +
			"On text8, a Xeon E5-2695 v3 gained 18% on the first and 20% on the last, and a POWER8 nothing.",
		Arms: map[string]results.Arm{"prefetch": {Description: prefetchDescription}},
		Charts: []results.Chart{
			{Kind: results.Line, X: "column", Relative: true},
			{Kind: results.Line, X: "column", Metric: results.NsPerTuple},
		},
	},
	trials: columnsTrials,
	claims: []claim{
		{"first-column-gains", "Prefetching gains with the filter on the first column, by 16% on t2 and 17% on text8.",
			allOf(falls(prefetchGain("t2", "1")).by(16), falls(prefetchGain("text8", "1")).by(17))},
		// The ranges are over the CPUs that gained.
		{"last-column-gains", "It still gains with the filter on the last column, which it did not prefetch, " +
			"by 2% to 9% on t2 and 6% to 20% on text8.",
			allOf(falls(prefetchGain("t2", "16")).byRange(2, 9), falls(prefetchGain("text8", "8")).byRange(6, 20))},
	},
}

// The published milliseconds for each column, without and with prefetch.
var (
	t2Published = [][2]float64{
		{490.571, 409.748}, {428.004, 430.927}, {449.156, 453.858}, {474.945, 479.73},
		{514.646, 507.809}, {517.525, 519.956}, {543.587, 539.023}, {562.718, 559.387},
		{585.458, 584.63}, {609.143, 604.606}, {645.273, 638.535}, {658.848, 657.377},
		{696.395, 685.389}, {702.779, 716.722}, {727.161, 723.567}, {756.186, 749.396},
	}
	text8Published = [][2]float64{
		{980.595, 812.548}, {1045.081, 897.303}, {1107.736, 955.997}, {1162.188, 1023.497},
		{1213.985, 1088.494}, {1272.156, 1149.418}, {1318.281, 1213.134}, {1363.359, 1282.760},
	}
)

func columnsTrials(in Input) []trial {
	sweep := func(name, firstColumn, literal string, published [][2]float64) trial {
		var arms []scanArm
		t := in.table(name)
		for i, milliseconds := range published {
			column := fmt.Sprint("a", i+1)
			if i == 0 {
				column = firstColumn
			} else if in.Quick && (i+1)%4 != 0 {
				continue
			}
			params := map[string]string{"table": name, "column": strconv.Itoa(i + 1)}
			query := countWhere(name, column+" = "+literal)
			arms = append(arms,
				newScanArm(scanlab.Baseline, t, params, query).withPublished(milliseconds[0]/1000),
				newScanArm(scanlab.Prefetch, t, params, query).withPublished(milliseconds[1]/1000))
		}
		return scanTrial(arms...)
	}
	return []trial{sweep("t2", "a", "0", t2Published), sweep("text8", "a1", "'ZZZ'", text8Published)}
}
