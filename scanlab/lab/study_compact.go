package lab

import (
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/compact"
)

var compactStudy = study{
	Study: results.Study{
		ID:    "compact",
		Title: "Prefetching tuples while pruning and defragmenting pages",
		Published: "David Rowley, " + prefetchThread + ", April 2023: a whole replay of WAL on a Threadripper 3990X, " +
			"of which defragmenting is only a part.",
		Arms: map[string]results.Arm{"prefetch": {Description: "prefetches a page's tuples before it judges or moves them"}},
	},
	trials: compactTrials,
	claims: []claim{
		// Neither has a published size: the thread timed a whole replay of WAL, and gave no figure for pruning.
		{"defragment-gains", "Prefetching tuples before moving them speeds defragmenting up.",
			falls(prefetchGain("defragment"))},
		{"prune-gains-only-downward", "Prefetching speeds pruning up only if tuples are visited at falling addresses.",
			allOf(falls(prefetchGain("prune-downward")), doesNotFall(prefetchGain("prune-upward")))},
	},
}

func compactTrials(in Input) []trial {
	pair := func(work string, baseline, prefetch float64) []arm {
		params := map[string]string{"work": work}
		return []arm{newArm("baseline", params).withPublished(baseline), newArm("prefetch", params).withPublished(prefetch)}
	}
	return []trial{{
		arms:   pair("defragment", 44.98, 42.11),
		recipe: compact.Recipe{Accounts: in.table("accounts"), Defragment: true, Arms: []compact.Arm{{}, {Prefetch: true}}},
	}, {
		arms: append(pair("prune-downward", 0, 0), pair("prune-upward", 0, 0)...),
		recipe: compact.Recipe{Accounts: in.table("accounts"), Arms: []compact.Arm{
			{}, {Prefetch: true}, {Upward: true}, {Upward: true, Prefetch: true},
		}},
	}}
}
