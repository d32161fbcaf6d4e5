package report

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"github.com/cacheprof/cacheprof/results"
)

func TestBenchstatReadsEveryRound(t *testing.T) {
	run := everywhere(compareRun(), hostile)
	times := map[string][]float64{}
	for reader := benchfmt.NewReader(strings.NewReader(printed(t, Benchstat, run)), "report"); reader.Scan(); {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(reader.Result())
		}
		if _, parts := result.Name.Parts(); len(parts) != 2 {
			t.Errorf("%s should have a placement and an arm", result.Name)
		}
		seconds, _ := result.Value("sec/op")
		times[result.Name.String()] = append(times[result.Name.String()], seconds)
	}
	for _, row := range run.Rows {
		if got, want := times[benchName(&row).String()], row.Metrics[results.Time].Samples; !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", row.Arm, got, want)
		}
	}
}

func TestBenchstatKeepsAnArmsTrailingNumber(t *testing.T) {
	_, parts := benchName(&results.Row{Arm: "pg-17"}).Parts()
	if len(parts) != 1 || string(parts[0]) != "/arm=pg%2D17" {
		t.Errorf("benchstat reads the parts %q", parts)
	}
}
