package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/estimate"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// BenchmarkHyperfine times the same commands with compare and with hyperfine, which take turns.
// The medians should be within 0.2 ms or 1% of each other.
func BenchmarkHyperfine(b *testing.B) {
	testbed.Need(b, "hyperfine")
	remap := testbed.CC(b, testbed.Native, "testdata/remap.c")
	for _, host := range []struct {
		name string
		idle int
	}{{"quiet", 0}, {"crowded", 3000}} {
		b.Run(host.name, func(b *testing.B) {
			startIdleProcesses(b, host.idle)
			for _, work := range []struct {
				name string
				runs int
				args []string
			}{
				{"sleep", 30, []string{"-N", "sleep 0.002"}},
				{"sleep-in-shell", 30, []string{"sleep 0.002"}},
				{"output", 4, []string{"-N", "head -c 200M /dev/zero"}},
				{"remap", 3, []string{"-N", remap}},
			} {
				b.Run(work.name, func(b *testing.B) {
					args := slices.Concat([]string{"--warmup", "1", "--runs", strconv.Itoa(work.runs)}, work.args)
					var ours, theirs []float64
					for range 3 * *rounds {
						ours = append(ours, timesByCompare(b, args)...)
						theirs = append(theirs, timesByHyperfine(b, args)...)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(1e3*estimate.Median(ours), "compare-ms")
					b.ReportMetric(1e3*estimate.Median(theirs), "hyperfine-ms")
				})
			}
		})
	}
}

// startIdleProcesses starts processes that last as long as the benchmark.
func startIdleProcesses(b *testing.B, n int) {
	for range n {
		idle := exec.CommandContext(b.Context(), "sleep", "3600")
		must(b, idle.Start())
		b.Cleanup(func() { _ = idle.Wait() }) // the context has killed it
	}
}

func timesByCompare(b *testing.B, args []string) []float64 {
	dir := b.TempDir()
	testbed.Run(b, slices.Concat([]string{"compare", "--placement", "default", "-o", dir}, args)...).Succeeded(b)
	run, err := results.Read(dir)
	must(b, err)
	return run.Rows[0].Metrics[results.Time].Samples
}

func timesByHyperfine(b *testing.B, args []string) []float64 {
	path := filepath.Join(b.TempDir(), "times.json")
	testbed.Capture(b, exec.Command("hyperfine", slices.Concat([]string{"--export-json", path}, args)...)).Succeeded(b)
	text, err := os.ReadFile(path)
	must(b, err)
	var export struct{ Results []struct{ Times []float64 } }
	must(b, json.Unmarshal(text, &export))
	return export.Results[0].Times
}
