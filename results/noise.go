package results

import (
	"fmt"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results/estimate"
)

const (
	minJudgedRounds = 6   // fewer rounds show no pattern
	outlierMADs     = 7.5 // about five standard deviations
	minOutlier      = 0.10
)

// disturbances warns, once per study, of a host that changed speed or stalled.
func (r *Run) disturbances() []string {
	var studies []string
	times := map[string][][]float64{}
	for _, row := range r.Rows {
		m := row.Metrics[Time]
		measured := row.Error == "" && m.Source != Projected && !row.isAllQueries()
		if !measured || len(m.Samples) < minJudgedRounds || slices.Min(m.Samples) <= 0 {
			continue
		}
		if times[row.Study] == nil {
			studies = append(studies, row.Study)
		}
		times[row.Study] = append(times[row.Study], m.Samples)
	}

	var warnings []string
	for _, study := range studies {
		prefix := ""
		if study != "" {
			prefix = study + ": "
		}
		if change, ok := estimate.Drift(times[study]); ok {
			warnings = append(warnings, fmt.Sprintf(
				"%stimes drifted by %+.0f%% from the first half of the rounds to the second; "+
					"pairing protects the changes, but not the times themselves", prefix, 100*change))
		}
		if far, all := outliers(times[study]); far > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%soutliers: %d of %d timings lie far from their row's median; "+
					"the intervals allow for them, but check what else the host was doing", prefix, far, all))
		}
	}
	return warnings
}

// outliers counts the samples that are far from their row's median, both
// for its spread and in proportion.
func outliers(rows [][]float64) (far, all int) {
	for _, samples := range rows {
		centre := estimate.Median(samples)
		distances := make([]float64, len(samples))
		for i, x := range samples {
			distances[i] = math.Abs(x - centre)
		}
		limit := max(outlierMADs*estimate.Median(distances), minOutlier*centre)
		for _, distance := range distances {
			if distance > limit {
				far++
			}
		}
		all += len(samples)
	}
	return far, all
}
