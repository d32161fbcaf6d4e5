package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// plantedCost is some hundred times the work of the query, so no noise can hide it.
const plantedCost = 10 * time.Millisecond

// The same lookup serves as a query and as a pgbench script.
var (
	lookupFiles = map[string]string{
		"setup.sql":  "create table t as select generate_series(1, 1000) a; create index on t (a); vacuum analyze t",
		"lookup.sql": "select a from t where a = 500;\n",
	}
	lookupWorkloads = map[string]string{
		"run":         "--query lookup.sql --runs 20",
		"transaction": "--pgbench lookup.sql --duration 200ms",
	}
)

func TestPgFindsAPlantedCost(t *testing.T) {
	testbed.NeedRoot(t)
	prefix := testbed.CondaPostgres(t)
	// This server was configured for a C library that still had xlocale.h, which is now a part of locale.h.
	headers := t.TempDir()
	if err := os.WriteFile(filepath.Join(headers, "xlocale.h"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	module := testbed.CC(t, testbed.Native, "testdata/planted.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-idirafter", headers,
		"-isystem", filepath.Join(prefix, "include/server"), fmt.Sprintf("-DCOST_NS=%d", plantedCost))

	for unit, workload := range lookupWorkloads {
		t.Run(unit, func(t *testing.T) {
			b := newPgBench(t, lookupFiles)
			b.shell(`install -m 644 "$1" planted.so`, module)
			run := b.measure(fmt.Sprintf("--build head=%s --build patched=%[1]s --set patched:shared_preload_libraries=%s "+
				"--setup setup.sql --placement local --rounds 6 --profile %s", prefix, filepath.Join(b.dir, "planted.so"), workload))
			head, patched := run.Rows[0], run.Rows[1]

			// CPU time does not grow with the host's load, except by what a hypervisor takes away.
			wantCost := func(what string, nanoseconds float64) {
				t.Helper()
				t.Logf("%s: %v", what, time.Duration(nanoseconds))
				if share := nanoseconds / float64(plantedCost); share < 0.6 || share > 1.6 {
					t.Errorf("%s is %v, want about %v", what, time.Duration(nanoseconds), plantedCost)
				}
			}
			wantCost("the added task-clock", patched.Metrics["task-clock"].Value-head.Metrics["task-clock"].Value)
			elapsed := patched.Metrics[results.Time].Value
			if versus := patched.VersusBaseline[results.Time]; versus.Verdict != results.Higher || elapsed < 0.9*plantedCost.Seconds() {
				t.Errorf("the time is %v s, and %v against head", elapsed, versus)
			}

			p := rowProfile(t, run, patched)
			index, _ := p.SampleIndexByName("cpu-clock")
			var total float64
			for _, sample := range p.Sample {
				total += float64(sample.Value[index])
			}
			if unit == "transaction" {
				total /= 1000
			}
			wantCost("the profile's total", total)
			sampled := 1 - shareUnder(t, p, "cpu-clock", "[lost]")
			if share := shareUnder(t, p, "cpu-clock", "planted_cost") / sampled; share < 0.8 {
				t.Errorf("%.2f of the samples are under planted_cost", share)
			}

			// On a host so noisy that much of a profile is lost, the right answer is to judge no function, and say so.
			declines := func(note string) bool { return strings.HasPrefix(note, "No change in cpu-clock is judged") }
			if slices.ContainsFunc(patched.Paths.Notes, declines) {
				t.Log(patched.Paths.Notes)
				return
			}
			isClock := func(c results.CodeChange) bool { return c.Event == "cpu-clock" }
			largest := slices.IndexFunc(patched.Paths.Functions, isClock)
			if largest < 0 || patched.Paths.Functions[largest].Path[0] != "planted_cost" || patched.Paths.Per != unit {
				t.Fatalf("want planted_cost first, per %s, got %+v", unit, patched.Paths)
			}
			wantCost("the change in planted_cost", patched.Paths.Functions[largest].Delta)
		})
	}
}

// A 95% interval misses the truth in one experiment of twenty. So this fails only if three in a row give a verdict,
// which chance does once in 8,000 times for each workload, and a bias between the arms every time.
func TestPgGivesNoVerdictOnIdenticalBuilds(t *testing.T) {
	prefix := testbed.DebianPostgres(t)
	for unit, workload := range lookupWorkloads {
		t.Run(unit, func(t *testing.T) {
			b := newPgBench(t, lookupFiles)
			var verdicts []results.Comparison
			for range 3 {
				run := b.measureQuickly(fmt.Sprintf("--build a=%s --build b=%[1]s --setup setup.sql --placement local --rounds 6 %s",
					prefix, workload))
				versus := run.Rows[1].VersusBaseline[results.Time]
				if versus.HasInterval() && versus.Verdict == results.Unclear {
					return
				}
				verdicts = append(verdicts, versus)
			}
			t.Errorf("got %v", verdicts)
		})
	}
}
