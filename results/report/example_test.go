package report_test

import (
	"log"
	"os"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report"
)

func ExampleWrite() {
	run := &results.Run{Rows: []results.Row{{
		Arm: "./bench", Placement: "local",
		Metrics: map[string]results.Metric{
			results.Time: results.Measured(results.Kernel, results.Seconds, []float64{1.25}),
			"cycles":     results.Unavailable("the hypervisor exposes no PMU"),
		},
	}}}
	if err := report.Write(os.Stdout, report.Email, run); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Counts for ./bench, under local placement:
	//
	// wall time  1.250 s  kernel
	// cycles              unavailable
	//
	// Unavailable (cycles): the hypervisor exposes no PMU
}
