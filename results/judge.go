package results

import (
	"fmt"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results/estimate"
)

// local is the placement that penalties are measured against.
const local = "local"

const (
	queryParam = "query"
	allQueries = "(all)" // the query of the row that has the geometric mean of the others
)

// Judge compares every row with its baseline and with the same arm under local
// placement, and adds warnings about drift and disturbed rounds. Call it once
// the rows are complete.
//
// In a study with a row whose query is "(all)", the intervals of the other queries allow for their number.
func (r *Run) Judge() {
	type key struct{ study, params, placement, arm string }
	rows, baselines := map[key]*Row{}, map[key]*Row{}
	for i := range slices.Backward(r.Rows) { // so that the first row wins
		row := &r.Rows[i]
		params := fmt.Sprintf("%q", row.Params)
		rows[key{row.Study, params, row.Placement, row.Arm}] = row
		baselines[key{row.Study, params, row.Placement, ""}] = row
	}
	setSizes := r.querySetSizes()
	for i := range r.Rows {
		row := &r.Rows[i]
		params := fmt.Sprintf("%q", row.Params)
		base := baselines[key{row.Study, params, row.Placement, ""}]
		atLocal := rows[key{row.Study, params, local, row.Arm}]
		baseAtLocal := rows[key{row.Study, params, local, base.Arm}]

		among := 1
		if !row.isAllQueries() {
			among = max(setSizes[row.Study], 1)
		}
		ratio := func(s [][]float64) estimate.Ratio { return estimate.RatioAmong(among, s[0], s[1]) }
		ratioOfRatios := func(s [][]float64) estimate.Ratio {
			return estimate.RatioOfRatios(s[0], s[1], s[2], s[3]).Among(among).Estimate()
		}
		row.VersusBaseline = compareRows(ratio, row, base)
		row.VersusLocal = compareRows(ratio, row, atLocal)
		row.PenaltyChange = compareRows(ratioOfRatios, row, atLocal, base, baseAtLocal)
	}
	for _, warning := range r.disturbances() {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

func (row *Row) isAllQueries() bool { return row.Params[queryParam] == allQueries }

// querySetSizes counts the queries of each study that has their geometric mean.
func (r *Run) querySetSizes() map[string]int {
	queries := map[string]map[string]bool{}
	for _, row := range r.Rows {
		if queries[row.Study] == nil {
			queries[row.Study] = map[string]bool{}
		}
		queries[row.Study][row.Params[queryParam]] = true
	}
	sizes := map[string]int{}
	for study, names := range queries {
		if names[allQueries] {
			sizes[study] = len(names) - 1
		}
	}
	return sizes
}

// compareRows compares each metric that all the rows have. It returns nil
// unless they exist, succeeded, and the first is none of the others.
func compareRows(compare func([][]float64) estimate.Ratio, rows ...*Row) map[string]Comparison {
	failed := func(row *Row) bool { return row == nil || row.Error != "" }
	if slices.ContainsFunc(rows, failed) || slices.Contains(rows[1:], rows[0]) {
		return nil
	}
	comparisons := map[string]Comparison{}
	for name := range rows[0].Metrics {
		var samples [][]float64
		projected := false
		for _, row := range rows {
			if m := row.Metrics[name]; m.Available() {
				samples = append(samples, m.Samples)
				projected = projected || m.Source == Projected
			}
		}
		if len(samples) < len(rows) {
			continue
		}
		c := comparison(compare(samples))
		if projected {
			// An interval would cover the noise but not the error of the formula.
			c = Comparison{Ratio: c.Ratio, Low: math.NaN(), High: math.NaN(), Verdict: Unclear, Projected: true}
		}
		if estimate.Finite(c.Ratio) || c.Verdict != Unclear {
			comparisons[name] = c
		}
	}
	return comparisons
}
