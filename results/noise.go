package results

import (
	"fmt"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"
)

const (
	minJudgedRounds = 8     // fewer rounds show no pattern
	driftAlpha      = 0.005 // low, since every study is tested
	minDrift        = 0.03
	outlierMADs     = 7.5 // about five standard deviations
	minOutlier      = 0.10
)

// disturbances warns, once per study, of a host that changed speed or stalled.
func (r *Run) disturbances() []string {
	var studies []string
	times := map[string][][]float64{}
	for _, row := range r.Rows {
		m := row.Metrics[Time]
		if row.Error != "" || m.Source == Projected || len(m.Samples) < minJudgedRounds || slices.Min(m.Samples) <= 0 {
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
		if change, ok := drift(times[study]); ok {
			warnings = append(warnings, fmt.Sprintf(
				"%stimes drifted by %+.0f%% from the first half of the rounds to the second; "+
					"pairing protects the changes, but not the times themselves", prefix, 100*change))
		}
		if far, all := outliers(times[study]); far > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%soutliers: %d of %d timings lie far from their row's median; "+
					"the estimates withstand up to one round in five, but check what else the host was doing", prefix, far, all))
		}
	}
	return warnings
}

// drift compares the later rounds with the earlier ones, over all rows.
func drift(rows [][]float64) (change float64, drifted bool) {
	rounds := len(slices.MinFunc(rows, func(a, b []float64) int { return len(a) - len(b) }))
	pace := make([]float64, rounds)
	for _, samples := range rows {
		for i := range pace {
			pace[i] += math.Log(samples[i]) / float64(len(rows))
		}
	}
	early := benchmath.NewSample(pace[:rounds/2], &benchmath.DefaultThresholds)
	late := benchmath.NewSample(pace[rounds/2:], &benchmath.DefaultThresholds)
	change = math.Expm1(median(late.Values) - median(early.Values))
	return change, math.Abs(change) >= minDrift && benchmath.AssumeNothing.Compare(early, late).P < driftAlpha
}

// outliers counts the samples that are far from their row's median, both
// for its spread and in proportion.
func outliers(rows [][]float64) (far, all int) {
	for _, samples := range rows {
		centre := median(samples)
		distances := make([]float64, len(samples))
		for i, x := range samples {
			distances[i] = math.Abs(x - centre)
		}
		limit := max(outlierMADs*median(distances), minOutlier*centre)
		for _, distance := range distances {
			if distance > limit {
				far++
			}
		}
		all += len(samples)
	}
	return far, all
}

func median(xs []float64) float64 { return stats.Sample{Xs: xs}.Quantile(0.5) }
