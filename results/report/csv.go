package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

var csvHeader = []string{
	"run", "study", "arm", "placement", "params", "metric", "source", "unit", "value", "low", "high", "rounds", "running",
	"ratio", "ratio_low", "ratio_high", "verdict",
	"penalty", "penalty_low", "penalty_high", "penalty_verdict",
	"penalty_change", "penalty_change_low", "penalty_change_high", "penalty_change_verdict",
	"published", "note", "labels",
}

// writeCSV writes a record for each metric of each row, and one for a row that failed.
func writeCSV(w io.Writer, runs []*results.Run) error {
	records := [][]string{csvHeader}
	for _, run := range runs {
		labelled := []string{csvText(labels(run))}
		for _, row := range run.Rows {
			l := &line{Row: &row}
			params := l.describe(slices.Sorted(maps.Keys(row.Params)))
			keys := each([]string{run.Name, row.Study, row.Arm, row.Placement, params}, csvText)
			if row.Error != "" {
				failure := csvMetric(&results.Row{}, "", results.Unavailable(row.Error))
				records = append(records, slices.Concat(keys, failure, labelled))
				continue
			}
			for _, name := range metricNames([]*line{l}) {
				records = append(records, slices.Concat(keys, csvMetric(&row, name, row.Metrics[name]), labelled))
			}
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

func csvMetric(row *results.Row, name string, m results.Metric) []string {
	number, published := row.Published[name]
	return slices.Concat(
		[]string{
			csvText(name), csvText(string(m.Source)), csvText(m.Unit),
			csvNumber(m.Available(), m.Value), csvNumber(m.HasInterval(), m.Low), csvNumber(m.HasInterval(), m.High),
			csvNumber(len(m.Samples) > 0, float64(len(m.Samples))), csvNumber(m.Running > 0, m.Running),
		},
		csvComparison(row.VersusBaseline[name]), csvComparison(row.VersusLocal[name]), csvComparison(row.PenaltyChange[name]),
		[]string{csvNumber(published, number.Value), csvText(cmp.Or(m.Reason, m.Note))},
	)
}

func csvComparison(c results.Comparison) []string {
	verdict := string(c.Verdict)
	if c.Projected {
		verdict = string(results.Projected)
	}
	return []string{
		csvNumber(verdict != "", c.Ratio),
		csvNumber(c.HasInterval(), c.Low), csvNumber(c.HasInterval(), c.High),
		csvText(verdict),
	}
}

func csvNumber(exists bool, x float64) string {
	return known(exists && !math.IsNaN(x), strconv.FormatFloat(x, 'g', 12, 64))
}

// csvText keeps a spreadsheet from running text as a formula.
func csvText(s string) string {
	if s = render.Escape(s); strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}
