package report

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

func TestVerdictsInWords(t *testing.T) {
	steady := []float64{0.100, 0.101, 0.099, 0.100, 0.101, 0.100, 0.099, 0.100, 0.101, 0.100}
	for name, test := range map[string]struct {
		head, patched []float64
		err           string
		want          []string
	}{
		"stalls": {
			head: steady, patched: []float64{0.08, 0.081, 0.079, 0.08, 1, 0.08, 0.081, 0.08, 0.079, 1},
			want: []string{"264.0 ms +164% ", "patched and head are not told apart", "-19.7% in a typical round but +164% in all"},
		},
		"the host's state": {
			head:    []float64{0.330, 0.525, 0.650, 0.331, 0.524, 0.649, 0.332, 0.526, 0.648, 0.330},
			patched: []float64{0.281, 0.499, 0.663, 0.281, 0.498, 0.661, 0.283, 0.499, 0.662, 0.280},
			want:    []string{"not told apart", "depends local:", "state: -15.", "where head takes 330 ms, and +1.", "where head takes 650 ms"},
		},
		"other rows": {
			head: steady, patched: steady, err: "it returns other rows than head",
			want: []string{"patched has no result.", "no result patched, local: it returns other rows than head"},
		},
	} {
		run := &results.Run{Rows: []results.Row{
			{Arm: "head", Metrics: map[string]results.Metric{results.Time: results.Measured(results.Kernel, results.Seconds, test.head)}},
			{Arm: "patched", Metrics: map[string]results.Metric{results.Time: results.Measured(results.Kernel, results.Seconds, test.patched)}},
		}}
		run.Rows[0].Placement, run.Rows[1].Placement, run.Rows[1].Error = "local", "local", test.err
		run.Judge()
		got := printed(t, Text, run)
		for _, want := range test.want {
			if !strings.Contains(strings.Join(strings.Fields(got), " "), want) || strings.Contains(got, "faster") {
				t.Errorf("%s: want %q and no \"faster\" in:\n%s", name, want, got)
			}
		}
	}
}
