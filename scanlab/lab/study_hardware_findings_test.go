package lab

import (
	"strconv"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

// This made-up prefetcher follows forward walks, and backward ones that are short or plain.
func TestHardwareFindingsReadTheMaps(t *testing.T) {
	var measured rows
	for _, a := range walkTrial(Input{Quick: true}).arms {
		stride, _ := strconv.Atoi(a.Params["stride"])
		plain := a.Params["spread"] == "0" || a.Params["lines"] == "1"
		nanoseconds := 100.0
		if a.Name == "forward" || a.Name == "backward" && (plain || stride <= 128) {
			nanoseconds = 10
		}
		metric := noisy(results.Kernel, nanoseconds, 0)
		measured = append(measured, results.Row{Arm: a.Name, Params: a.Params, Metrics: map[string]results.Metric{results.Time: metric, results.NsPerTuple: metric}})
	}
	for table, times := range map[string][]float64{
		"gains": {1, 1.011, 0.951, 0.9011, 0.9002}, "level": {1, 1.011, 1.021, 0.9981, 1.001}, "lucky": {1, 0.951, 0.952, 0.953, 0.954},
		"marginal": {1, 1.001, 1.002, 0.9891, 1.003},
	} {
		for i, name := range []string{"baseline", "control", "distance-1", "distance-2", "distance-4"} {
			measured = append(measured, results.Row{Arm: name, Params: map[string]string{"table": table},
				Metrics: map[string]results.Metric{results.Time: noisy(results.Kernel, times[i], 0.004)}})
		}
	}

	got := strings.Join(hardwareFindings(measured), "\n")
	for _, want := range []string{
		"backward walk? Yes.", "uneven strides? Partly.", "spread by 50% at strides of 64 to 128 bytes", "1.0 to 10.0 times",
		"each tuple? No.", "Table gains: prefetch at distance 2,", "Table level: no prefetch.", "Table lucky: no prefetch.",
		"Table marginal: unclear.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestAWalkNearTheThresholdGetsNoAnswer(t *testing.T) {
	var measured rows
	for _, a := range walkTrial(Input{Quick: true}).arms {
		metric := map[string]results.Metric{
			"shuffled": noisy(results.Kernel, 100, 0),
			"forward":  noisy(results.Kernel, 10, 0),
			"backward": noisy(results.Kernel, 49.001, 0.3),
		}[a.Name]
		measured = append(measured, results.Row{Arm: a.Name, Params: a.Params, Metrics: map[string]results.Metric{results.Time: metric, results.NsPerTuple: metric}})
	}
	if got := strings.Join(hardwareFindings(measured), "\n"); strings.Count(got, "? Unclear.") != 3 {
		t.Error(got)
	}
}
