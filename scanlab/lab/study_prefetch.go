package lab

import (
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

const (
	prefetchThread      = `"Prefetch the next tuple's memory during seqscans" on pgsql-hackers`
	prefetchDescription = "prefetches the next tuple as it returns each one"
	reorderDescription  = "checks visibility last item first, which is by rising address"
)

var prefetchStudy = study{
	Study: results.Study{
		ID:    "prefetch",
		Title: "Prefetching the next tuple, on narrow and wide, frozen and unfrozen tables",
		Published: "David Rowley, " + prefetchThread + ", 2022: " +
			"PostgreSQL on a Threadripper 3990X (Zen 2), 10 million rows. " +
			"He could no longer get these gains after the scan loop was refactored.",
		Arms: map[string]results.Arm{
			"prefetch":         {Description: prefetchDescription},
			"distance-2":       {Description: "prefetches two tuples ahead"},
			"reorder":          {Description: reorderDescription},
			"reorder-unrolled": {Description: "also unrolls the loop that gathers line pointers"},
		},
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
	// armsOn returns a maker of the arms that share a table and its queries. The names are for their parameters.
	armsOn := func(t workload.Table, tableName, queryName string, queries ...string) func(scanlab.Variant) scanArm {
		params := map[string]string{"table": tableName, "query": queryName}
		return func(variant scanlab.Variant) scanArm { return newScanArm(variant, t, params, queries...) }
	}
	unfrozenTable := in.table("t")
	unfrozenTable.Unfrozen = true
	narrow := armsOn(in.table("t"), "t", "filter", filter)
	counting := armsOn(in.table("t"), "t", "count", count)
	wide := armsOn(in.table("t2"), "t2", "filter", filter)
	unfrozen := armsOn(unfrozenTable, "t-unfrozen", "filter", filter)

	// As in the thread, the outer table has two rows, and a join reads far more than the cache between them.
	// The query runs six times, so that the arms have slices to take turns at.
	outer := armsOn(workload.Table{Name: "t", Rows: 2}, "t", "evicted", slices.Repeat([]string{count}, 6)...)
	evicted := func(variant scanlab.Variant) scanArm {
		a := outer(variant)
		a.Skip = true
		a.Between = in.dataBytes()
		return a
	}

	const baseline, prefetch = scanlab.Baseline, scanlab.Prefetch
	return []trial{
		scanTrial(
			narrow(baseline).withPublished(0.3545), narrow(prefetch).withPublished(0.329), narrow(prefetch).atDistance(2),
			counting(baseline).withPublished(0.4067), counting(prefetch).withPublished(0.3455)),
		scanTrial(wide(baseline).withPublished(0.502), wide(prefetch).withPublished(0.4107), wide(prefetch).atDistance(2)),
		scanTrial(
			unfrozen(baseline).withPublished(0.378), unfrozen(prefetch).withPublished(0.372),
			unfrozen(scanlab.Reorder), unfrozen("reorder-unrolled")),
		scanTrial(evicted(baseline).withPublished(1.385), evicted(prefetch).withPublished(1.353)),
	}
}
