package lab

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/reset"
)

var resetStudy = study{
	Study: results.Study{
		ID:    "reset",
		Title: "Resetting per-tuple memory contexts that nothing has used",
		Published: "Atsushi Ogawa on PostgreSQL's patches list, \"AllocSetReset improvement\", May 2005: " +
			"ten joins of 500,000 accounts on a Pentium 4. The keeper test was timed against another baseline, so it is only in the table.",
		Metrics: []string{clearings},
		Tables: []results.Table{{
			Title:  "Published seconds for ten joins",
			Header: []string{"CPU", "before flag", "flag", "before keeper", "keeper"},
			Rows: [][]string{
				{"Pentium III", "31.310", "28.812", "24.960", "23.114"},
				{"Pentium 4", "8.953", "7.753", "8.730", "7.962"},
				{"UltraSPARC III", "41.8", "38.6", "37.0", "33.7"},
			},
		}},
	},
	trials: resetTrials,
	claims: []claim{
		{"flag-gains", "A was-used flag speeds the join up, by 8-13%.",
			falls(change(results.Time, row("flag", "join"), row("always", "join")))},
		{"no-blocks-test-misses-most", "Skipping only regions without blocks leaves most of the clearings: six in seven.",
			exceeds(0.5, change(clearings, row("no-blocks", "join"), row("always", "join")))},
		{"keeper-test-gains", "Skipping regions whose keeper block is untouched speeds the join up, by 7-9%.",
			falls(change(results.Time, row("keeper", "join"), row("always", "join")))},
		{"flag-costs-nothing-elsewhere", "The flag does not slow a query that allocates more than it resets.",
			doesNotRise(change(results.Time, row("flag", "select"), row("always", "select")))},
	},
	calls: &callCount{
		function:      reset.Function,
		publishedRows: publishedAccounts,
		rows: func(in Input) int {
			if in.Quick {
				return min(accounts(in), publishedAccounts/10)
			}
			return min(accounts(in), publishedAccounts)
		},
		sites: []callSite{
			{"scan_relation", "ExecScan", 500_007},
			{"hash_join", "ExecHashJoin:108", 500_001},
			{"hash_join_key", "ExecHashGetHashValue", 500_005},
			{"scan_bucket", "ExecScanHashBucket", 500_000},
			{"project_pair", "ExecHashJoin:217", 500_000},
			{"match_group", "execTuplesMatch", 499_995},
			{"fill_groups", "agg_fill_hash_table", 500_000},
			{"retrieve_groups", "agg_retrieve_hash_table", 5},
		},
	},
}

const (
	clearings         = "clearings"
	publishedAccounts = 500_000
)

// accounts is the published number by default, since this study is not about the cache.
func accounts(in Input) int {
	if in.Quick {
		return cmp.Or(in.Rows, publishedAccounts*4/5)
	}
	return cmp.Or(in.Rows, publishedAccounts)
}

var resetVariants = []struct {
	name          string
	variant       reset.Variant
	publishedJoin float64
}{
	{"always", reset.Always, 8.953},
	{"flag", reset.Flag, 7.753},
	{"no-blocks", reset.NoBlocks, 0},
	{"methods", reset.Methods, 0},
	{"keeper", reset.Keeper, 0},
}

func resetTrials(in Input) ([]trial, error) {
	count := accounts(in)
	if count > math.MaxInt32 {
		return nil, UsageError{fmt.Errorf("reset numbers its accounts with an int4, so --rows is at most %d", math.MaxInt32)}
	}
	var trials []trial
	for query, name := range []string{reset.Join: "join", reset.Select: "select"} {
		t := trial{
			note: fmt.Sprintf("pgbench's tables with %s accounts. A round is one query: join is sum(abalance) and avg(abalance) by branch, "+
				"and select is select * from accounts.", humanize.Comma(int64(count))),
			bytes: reset.Bytes(count),
		}
		for _, v := range resetVariants {
			a := arm{Arm: experiment.Arm{Name: v.name, Params: map[string]string{"query": name}}}
			if reset.Query(query) == reset.Join && v.publishedJoin > 0 {
				a.published = publishedTime(v.publishedJoin)
			}
			t.arms = append(t.arms, a)
		}
		t.build = func(memory []byte) (workload, error) {
			tables, err := reset.Build(count, memory)
			if err == nil && in.Accounts != "" {
				err = tables.LoadAccounts(in.Accounts)
			}
			if err != nil {
				return workload{}, err
			}
			return workload{
				slices: (tables.Pages() + resetSlicePages - 1) / resetSlicePages, repeatable: true,
				start: func(arm int) (job, error) {
					return resetJob{tables.Start(reset.Query(query), resetVariants[arm].variant), tables.Pages(), count}, nil
				},
			}, nil
		}
		trials = append(trials, t)
	}
	return trials, nil
}

const resetSlicePages = 128

type resetJob struct {
	*reset.Execution
	pages, rows int
}

func (j resetJob) run(slice int) error {
	j.Run(slice*resetSlicePages, min((slice+1)*resetSlicePages, j.pages))
	return nil
}

func (j resetJob) finish() (outcome, error) {
	calls, cleared := j.Resets()
	return outcome{Tuples: int64(j.rows), Calls: calls, Figures: map[string]experiment.Figure{clearings: ownCount(cleared)}}, j.Check()
}
