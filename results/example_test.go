package results_test

import (
	"fmt"
	"io"
	"log"

	"github.com/cacheprof/cacheprof/results"
)

// A program with measurements of its own can write a file that "cacheprof report" prints.
func Example() {
	row := func(arm string, seconds ...float64) results.Row {
		return results.Row{Arm: arm, Placement: "local", Metrics: map[string]results.Metric{
			results.Time: results.Measured(results.Kernel, results.Seconds, seconds), // one for each round
		}}
	}
	run := &results.Run{Rows: []results.Row{
		row("before", 2.01, 2.10, 1.98, 2.04),
		row("after", 1.82, 1.88, 1.79, 1.85),
	}}
	run.Judge()
	if err := run.Write(io.Discard); err != nil {
		log.Fatal(err)
	}

	change := run.Rows[1].VersusBaseline[results.Time]
	fmt.Println(change.Verdict, change)
	// Output: lower -9.7% [-10.7%, -8.7%]
}

func ExampleRead() {
	run, err := results.Read("testdata/format1.json")
	if err != nil {
		log.Fatal(err)
	}
	row := run.Find("numa", "reorder", "remote", map[string]string{"table": "large"})
	for _, name := range []string{results.Time, "LLC-loads"} {
		if m := row.Metrics[name]; m.Available() {
			fmt.Println(name, m.Value, m.Unit, "from", m.Source)
		} else {
			fmt.Println(name, "is unavailable:", m.Reason)
		}
	}
	// Output:
	// time 0.41 s from kernel
	// LLC-loads is unavailable: the hypervisor exposes no PMU
}
