package lab

import (
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
)

var layoutStudy = study{
	Study: results.Study{
		ID:        "layout",
		Title:     "Tuples laid down the page, as the server does, against tuples laid up it",
		Published: "A slowdown of 15% to 25%, measured in 2017 and recalled in " + prefetchThread + ".",
		Arms: map[string]results.Arm{
			"upward":   {Description: "has a page's tuples at rising addresses"},
			"downward": {Description: "has them at falling addresses, as the server writes them"},
		},
	},
	trials: layoutTrials,
	claims: []claim{
		{"downward-is-slower", "Tuples laid down the page are slower to scan, by 15% to 25%.", allOf(
			rises(timeOf(row("downward", "large"), row("upward", "large"))).byRange(15, 25),
			rises(timeOf(row("downward", "accounts"), row("upward", "accounts"))).byRange(15, 25))},
	},
}

func layoutTrials(in Input) []trial {
	both := func(name, query string) trial {
		var arms []scanArm
		for _, layout := range []string{"upward", "downward"} {
			a := newScanArm(scanlab.Baseline, in.table(name), map[string]string{"table": name}, query)
			a.Name = layout
			a.Table.Upward = layout == "upward"
			a.Table.Bytes /= 2 // The two layouts take turns, so together they are what has to exceed the cache.
			arms = append(arms, a)
		}
		return scanTrial(arms...)
	}
	return []trial{both("large", "select sum(a) from large"), both("accounts", "select sum(abalance) from accounts")}
}
