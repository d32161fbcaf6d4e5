package experiment

import (
	"fmt"
	"slices"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// ResidentTime names the Figure for the seconds that the same work takes when
// its data is already in the cache. The rest of its time is spent waiting for
// memory, and only that part grows when the memory is remote.
const ResidentTime = "resident-time"

// remoteShare is the share of memory on the far node, for the placements that can be projected.
var remoteShare = map[numa.Placement]float64{numa.Remote: 1, numa.Interleave: 0.5}

// projectedTime multiplies the time that each of a local row's rounds waited for memory by the latency ratio.
func projectedTime(local results.Row, placement numa.Placement, latencyRatio float64) results.Metric {
	elapsed, resident := local.Metrics[results.Time], local.Metrics[ResidentTime]
	if !elapsed.Available() || !resident.Available() {
		return results.Unavailable("there is no cache-resident time to project from")
	}
	slowdown := 1 + (latencyRatio-1)*remoteShare[placement]
	samples := make([]float64, len(elapsed.Samples))
	for i, total := range elapsed.Samples {
		// Noise can make the resident time the longer one. Distance never speeds work up.
		waiting := max(total-resident.Samples[i], 0)
		samples[i] = total + waiting*(slowdown-1)
	}
	metric := results.Measured(results.Projected, results.Seconds, samples)
	metric.Note = fmt.Sprintf("resident + (local - resident) x r for remote, with (1 + r) / 2 for interleave. "+
		"Resident is the time with the data in the cache, and r = %.4g is an assumed latency ratio (--latency-ratio)",
		latencyRatio)
	return metric
}

// project fills in a row whose placement the host can't give.
func project(row *results.Row, local results.Row, latencyRatio float64, why error) {
	row.Metrics = allUnavailable(local.Metrics, why.Error())
	projected := projectedTime(local, numa.Placement(row.Placement), latencyRatio)
	if !projected.Available() {
		row.Error = why.Error()
		return
	}
	row.Metrics[results.Time] = projected
	if tuples := local.Metrics[results.Tuples]; tuples.Available() {
		perTuple := make([]float64, len(tuples.Samples))
		for i, n := range tuples.Samples {
			perTuple[i] = projected.Samples[i] * 1e9 / n
		}
		row.Metrics[results.Tuples] = tuples
		metric := results.Measured(results.Projected, results.Nanoseconds, perTuple)
		metric.Note = projected.Note
		row.Metrics[results.NsPerTuple] = metric
	}
}

// checkProjections gives each measured remote or interleaved row the time that
// a one-node host would have projected, and says how far off that is.
func checkProjections(run *results.Run, rows []results.Row, latencyRatio float64) (findings []string) {
	for _, placement := range []numa.Placement{numa.Remote, numa.Interleave} {
		var percentOff []float64
		for _, row := range rows {
			local := run.Find(row.Study, row.Arm, string(numa.Local), row.Params)
			measured := row.Metrics[results.Time]
			if row.Placement != string(placement) || local == nil || measured.Source != results.Kernel {
				continue
			}
			if projected := projectedTime(*local, placement, latencyRatio); projected.Available() {
				row.Metrics["projected-time"] = projected
				percentOff = append(percentOff, 100*(projected.Value/measured.Value-1))
			}
		}
		if len(percentOff) > 0 {
			findings = append(findings, fmt.Sprintf(
				"Projected with a latency ratio of %.4g, the %s times would have been off by %+.1f%% to %+.1f%%.",
				latencyRatio, placement, slices.Min(percentOff), slices.Max(percentOff)))
		}
	}
	return findings
}
