package lab

import (
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

const prefetchThread = `"Prefetch the next tuple's memory during seqscans" on pgsql-hackers`

var prefetchStudy = study{
	Study: results.Study{
		ID:    "prefetch",
		Title: "Prefetching the next tuple, on narrow and wide, frozen and unfrozen tables",
		Published: "David Rowley, " + prefetchThread + ", 2022: PostgreSQL on a Threadripper 3990X (Zen 2), 10 million rows. " +
			"He could no longer get these gains after the scan loop was refactored.",
	},
	trials: prefetchTrials,
	claims: []claim{
		{"gains-when-frozen",
			"Prefetching the next tuple speeds up scans of a frozen table, by 7.2% with a filter and 15% without.",
			allOf(falls(prefetchGain("t", "filter")).by(7.2), falls(prefetchGain("t", "count")).by(15))},
		{"gains-more-when-wide", "It gains more on wide tuples: 18%.",
			allOf(falls(prefetchGain("t2")).by(18), premise(falls(gainAgainstFrozen("t2"))))},
		{"gains-less-when-unfrozen", "It gains less on a table that is not frozen: 1.6% against 7.2%.",
			// Between those gains, the ratio of the times rises by 6%.
			allOf(premise(falls(prefetchGain("t", "filter"))), rises(gainAgainstFrozen("t-unfrozen")).by(6))},
		{"distance-two-no-better", "Prefetching two tuples ahead is no better than one.", allOf(
			doesNotFall(timeOf(row("distance-2", "t"), row("prefetch", "t", "filter"))),
			doesNotFall(timeOf(row("distance-2", "t2"), row("prefetch", "t2"))))},
		{"unrolling-no-gain", "Unrolling the loop that gathers line pointers for reordering gains nothing.",
			doesNotFall(timeOf(row("reorder-unrolled"), reorder))},
		{"no-loss-when-evicted", "Nothing is lost when other work evicts the prefetched tuple.",
			doesNotRise(prefetchGain("evicted"))},
	},
}

// prefetchGain is the time with prefetch against the baseline's, in the rows with these parameter values.
func prefetchGain(values ...string) effect {
	return timeOf(row("prefetch", values...), row("baseline", values...))
}

// gainAgainstFrozen is the gain on a table over the gain of the same filter on frozen table t.
func gainAgainstFrozen(table string) effect {
	return changeInChange(results.Time,
		row("prefetch", table), row("baseline", table),
		row("prefetch", "t", "filter"), row("baseline", "t", "filter"))
}

func prefetchTrials(in Input) []trial {
	const filter, count = "select count(*) from t where a = 0", "select count(*) from t"
	on := func(name string, t workload.Table, query string, queries ...string) func(scanlab.Variant) scanArm {
		params := map[string]string{"table": name, "query": query}
		return func(variant scanlab.Variant) scanArm { return newScanArm(variant, t, params, queries...) }
	}
	unfrozen := in.table("t")
	unfrozen.Unfrozen = true
	narrow, counting := on("t", in.table("t"), "filter", filter), on("t", in.table("t"), "count", count)
	wide, thawed := on("t2", in.table("t2"), "filter", filter), on("t-unfrozen", unfrozen, "filter", filter)

	// As in the thread, the outer table has two rows, and a join reads far more than the cache between them.
	joining := on("t", workload.Table{Name: "t", Rows: 2}, "evicted", count, count, count, count, count, count)
	evicted := func(variant scanlab.Variant) scanArm {
		a := joining(variant)
		a.Skip, a.Between = true, in.dataBytes()
		return a
	}

	const baseline, prefetch = scanlab.Baseline, scanlab.Prefetch
	return []trial{
		scanTrial(narrow(baseline).took(0.3545), narrow(prefetch).took(0.329), narrow(prefetch).atDistance(2),
			counting(baseline).took(0.4067), counting(prefetch).took(0.3455)),
		scanTrial(wide(baseline).took(0.502), wide(prefetch).took(0.4107), wide(prefetch).atDistance(2)),
		scanTrial(thawed(baseline).took(0.378), thawed(prefetch).took(0.372), thawed(scanlab.Reorder), thawed("reorder-unrolled")),
		scanTrial(evicted(baseline).took(1.385), evicted(prefetch).took(1.353)),
	}
}
