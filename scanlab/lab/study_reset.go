package lab

import (
	"cmp"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/reset"
)

var resetStudy = study{
	Study: results.Study{
		ID:    "reset",
		Title: "Resetting per-tuple memory contexts that nothing has used",
		Published: "Atsushi Ogawa on PostgreSQL's patches list, \"AllocSetReset improvement\", May 2005: " +
			"ten joins of 500,000 accounts on a Pentium 4. " +
			"The keeper test was timed against another baseline, so it is only in the table.",
		Metrics: []string{reset.Clearings},
		Arms: map[string]results.Arm{
			"always":    {Description: "clears the region at every reset"},
			"flag":      {Description: "skips it unless an allocation has set a flag"},
			"no-blocks": {Description: "skips it if the region has never allocated"},
			"methods":   {Description: "skips it while the region has light methods, which use no free lists"},
			"keeper":    {Description: "skips it if the region has no block but an empty keeper"},
		},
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
	trials:           resetTrials,
	cacheIndependent: true,
	claims: []claim{
		// The ranges are over the three published CPUs, rounded outwards from 7.66% to 13.40% and 7.4% to 8.9%.
		{"flag-gains", "A was-used flag speeds the join up, by 8% to 13%.",
			falls(timeOf(row("flag", "join"), row("always", "join"))).byRange(7.6, 13.5)},
		{"no-blocks-test-misses-most", "Skipping only regions without blocks leaves most of the clearings: six in seven.",
			exceeds(0.5, change(reset.Clearings, row("no-blocks", "join"), row("always", "join"))).by(100 * 6.0 / 7)},
		{"keeper-test-gains", "Skipping regions whose keeper block is untouched speeds the join up, by 7% to 9%.",
			falls(timeOf(row("keeper", "join"), row("always", "join"))).byRange(7, 9)},
		{"flag-costs-nothing-elsewhere", "The flag does not slow a query that allocates more than it resets.",
			doesNotRise(timeOf(row("flag", "select"), row("always", "select")))},
	},
	calls: &callCount{
		function:      "region_reset",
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

const publishedAccounts = 500_000

// accounts is the published number by default, since this study is not about the cache.
func accounts(in Input) int {
	if in.Quick {
		return cmp.Or(in.Rows, publishedAccounts*4/5)
	}
	return cmp.Or(in.Rows, publishedAccounts)
}

func resetTrials(in Input) []trial {
	variants := []string{"always", "flag", "no-blocks", "methods", "keeper"}
	trialOf := func(query reset.Query, name string, published map[string]float64) trial {
		t := trial{recipe: reset.Recipe{Accounts: accounts(in), Path: in.Accounts, Query: query, Arms: variants}}
		for _, variant := range variants {
			t.arms = append(t.arms, newArm(variant, map[string]string{"query": name}).withPublished(published[variant]))
		}
		return t
	}
	return []trial{
		reset.Join:   trialOf(reset.Join, "join", map[string]float64{"always": 8.953, "flag": 7.753}),
		reset.Select: trialOf(reset.Select, "select", nil),
	}
}
