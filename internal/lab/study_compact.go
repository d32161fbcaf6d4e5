package lab

import (
	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/compact"
)

var compactStudy = study{
	Study: results.Study{
		ID:    "compact",
		Title: "Prefetching tuples while pruning and defragmenting pages",
		Published: "David Rowley, " + prefetchThread + ", April 2023: a whole replay of WAL on a Threadripper 3990X, " +
			"of which defragmenting is only a part.",
	},
	trials: compactTrials,
	claims: []claim{
		{"defragment-gains", "Prefetching tuples before moving them speeds defragmenting up.",
			falls(prefetchGain("defragment"))},
		{"prune-gains-only-downward", "Prefetching speeds pruning up only if tuples are visited at falling addresses.",
			allOf(falls(prefetchGain("prune-downward")), doesNotFall(prefetchGain("prune-upward")))},
	},
}

func compactTrials(in Input) ([]trial, error) {
	newArm := func(name, work string, run func(pages []byte) int64) compactArm {
		return compactArm{arm{Arm: experiment.Arm{Name: name, Params: map[string]string{"work": work}}}, run}
	}
	prune := func(name, work string, upward bool) compactArm {
		return newArm(name, work, func(pages []byte) int64 { return compact.Prune(pages, upward, name == "prefetch") })
	}
	defragment := func(name string, seconds float64) compactArm {
		a := newArm(name, "defragment", func(pages []byte) int64 { return compact.Defragment(pages, name == "prefetch") })
		a.published = publishedTime(seconds)
		return a
	}
	accounts := builtTable(spec("accounts"), in)
	return []trial{
		compactTrial(accounts, true, defragment("baseline", 44.98), defragment("prefetch", 42.11)),
		compactTrial(accounts, false,
			prune("baseline", "prune-downward", false), prune("prefetch", "prune-downward", false),
			prune("baseline", "prune-upward", true), prune("prefetch", "prune-upward", true)),
	}, nil
}
