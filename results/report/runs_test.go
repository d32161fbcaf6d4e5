package report

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cacheprof/cacheprof/results"
)

// The runs in this file are made up, in the shapes that the commands produce.

const noPMU = "the hypervisor exposes no PMU"

type maker struct {
	*rand.Rand
	results.Run
	rounds int
}

func newMaker(command string, rounds int) *maker {
	return &maker{Rand: rand.New(rand.NewPCG(1, 1)), rounds: rounds, Run: results.Run{
		Command: command,
		Started: time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC),
		Host: results.Host{
			Arch: "amd64", CPU: "Example 64-Core Processor", Kernel: "6.1.0", Nodes: 1, CPUs: 2, LLCBytes: 32 << 20,
			Settings: map[string]string{"governor": "performance"},
		},
	}}
}

func (m *maker) around(source results.Source, unit string, value float64) results.Metric {
	samples := make([]float64, m.rounds)
	for i := range samples {
		samples[i] = value * (1 + 0.008*m.NormFloat64())
	}
	return results.Measured(source, unit, samples)
}

func (m *maker) timed(study, arm, placement string, params map[string]string, seconds float64) *results.Row {
	m.Rows = append(m.Rows, results.Row{
		Study: study, Arm: arm, Placement: placement, Params: params,
		Metrics: map[string]results.Metric{results.Time: m.around(results.Kernel, results.Seconds, seconds)},
	})
	return &m.Rows[len(m.Rows)-1]
}

func (m *maker) judged() *results.Run {
	m.Judge()
	return &m.Run
}

// labRun is the NUMA study on a two-socket host, or on a VM with one node and no PMU.
func labRun(twoSockets bool) *results.Run {
	m := newMaker("cacheprof lab numa", 20)
	m.Studies = []results.Study{{
		ID: "numa", Title: "Prefetching and reordering under NUMA placements",
		Notes: []string{"Three queries over 256 MiB."}, Published: "seconds for three rounds, on a two-socket Xeon.",
		Arms: map[string]results.Arm{
			"baseline": {Description: "scans as the server does"},
			"tuned":    {Description: "uses vector loops"},
			"stream":   {Description: "only loads the memory", Role: results.Floor},
		},
	}}
	if twoSockets {
		m.Host.Nodes, m.Host.CPU = 2, "Example Gold 5215 CPU @ 2.50GHz"
	}
	for p, placement := range []string{"local", "remote", "interleave"} {
		for _, arm := range []struct {
			name                                        string
			seconds, misses, published, publishedMisses float64
		}{
			{"baseline", 0.4123, 0.063, 31.612, 0.7403},
			{"prefetch", 0.4130, 0.045, 32.034, 0.7354},
			{"reorder+prefetch", 0.4040, 0.021, 31.644, 0.4280},
			{"tuned", 0.0351, 0.002, 0, 0},
			{"stream", 0.0302, 0.003, 0, 0},
		} {
			stalls := []float64{0, 0.6, 0.3}[p] * arm.misses
			row := m.timed("numa", arm.name, placement, map[string]string{"table": "large"}, arm.seconds+stalls)
			if arm.published > 0 {
				row.Published = map[string]results.Figure{
					results.Time:         {Value: arm.published + float64(p), Unit: results.Seconds},
					results.LLCMissRatio: {Value: arm.publishedMisses, Unit: results.Share},
				}
			}
			switch {
			case twoSockets:
				row.PagesByNode = []map[int]int64{{0: 65536}, {1: 65536}, {0: 32768, 1: 32768}}[p]
				misses := m.around(results.PMU, "", 1e8*arm.misses)
				misses.Running = 0.5
				row.Metrics[results.LLCLoadMisses] = misses
				row.Metrics[results.LLCMissRatio] = m.around(results.PMU, results.Share, 10*arm.misses)
			case placement == "local":
				row.PagesByNode = map[int]int64{0: 65536}
				row.Metrics[results.LLCLoadMisses] = results.Unavailable(noPMU)
				row.Metrics[results.LLCMissRatio] = results.Unavailable(noPMU)
				row.Metrics[results.SlowLoads] = m.around(results.TimedLoads, "", 1e8*arm.misses)
				row.Metrics[results.SlowLoadRatio] = m.around(results.TimedLoads, results.Share, arm.misses)
			default:
				projection := row.Metrics[results.Time]
				projection.Source, projection.Note = results.Projected, "resident + (local - resident) x 1.6"
				row.Metrics[results.Time] = projection
			}
			row.Metrics[results.Tuples] = results.Measured(results.Kernel, "", []float64{18e6, 18e6})
		}
	}
	m.Claims = []results.Claim{
		{Study: "numa", ID: "remote-is-slower", Verdict: results.Unmeasurable, Evidence: "this host has one NUMA node"},
		{Study: "numa", ID: "reorder-is-faster", Statement: "Reordering makes the scan faster", Verdict: results.Holds, Evidence: "-2.0% [-2.5%, -1.5%]"},
	}
	if twoSockets {
		m.Claims[0].Verdict, m.Claims[0].Evidence = results.Holds, "+9.2% [+8.6%, +9.8%]"
	}
	return m.judged()
}

// compareRun has long commands for arms, an event of the user's, and a placement that could not run.
func compareRun() *results.Run {
	m := newMaker("cacheprof compare -e cpu/event=0x43,umask=0x08/ ...", 10)
	const event = "cpu/event=0x43,umask=0x08/"
	m.Studies = []results.Study{{Metrics: []string{event, "page-faults"}}}
	for p, placement := range []string{"local", "interleave", "node:7"} {
		for a, arm := range []string{"./scan --input /data/a/long/path.bin", "./scan --input /data/a/long/path.bin --prefetch", "same"} {
			row := m.timed("", arm, placement, nil, []float64{1.2, 1.1, 1.2}[a]+[]float64{0.2, 0.05, 0.2}[a]*float64(p))
			row.Metrics[event] = m.around(results.PMU, "", 3e9)
			row.Metrics["page-faults"] = results.Measured(results.Kernel, "", make([]float64, m.rounds))
			if placement == "node:7" {
				row.Metrics, row.Error, row.Skipped = nil, "this host has no node 7", true
			}
		}
	}
	m.Rows[1].Paths = &results.CodeChanges{
		Rounds: 10, Tested: 14,
		Functions: []results.CodeChange{{Event: "cpu-clock", Unit: "nanoseconds", Path: []string{"walk"}, Base: 8e8, Delta: -1e8, Low: -1.2e8, High: -8e7}},
		Paths:     []results.CodeChange{{Event: "cpu-clock", Unit: "nanoseconds", Path: []string{"main", "scan", "walk"}, Base: 8e8, Delta: -1e8, Low: -1.2e8, High: -8e7}},
	}
	m.Rows[1].Paths.Labels = []results.CodeChange{{Event: "cpu-clock", Unit: "nanoseconds", Label: "data", Path: []string{"[heap]"}, Base: 5e8, Delta: -9e7, Low: -1.1e8, High: -7e7}}
	m.Rows[1].Paths.Notes = []string{"scan_v2 is taken to be scan."}
	m.Interrupted, m.Warnings = true, []string{"the rest of the host was 40% busy"}
	return m.judged()
}

// sweepRun has a heat map, a line chart and a plain table, in two studies.
func sweepRun() *results.Run {
	m := newMaker("cacheprof lab all", 5)
	m.Studies = []results.Study{{
		ID: "hardware", Title: "Where the prefetcher loses the pattern",
		Charts: []results.Chart{
			{Kind: results.HeatMap, Title: "Stride and distance", X: "stride", Y: "distance", Where: map[string]string{"arm": "backward"}},
			{Kind: results.HeatMap, Title: "Backward against forward", X: "stride", Y: "distance", Relative: true},
		},
		Findings: []string{"Backward walks are followed up to a stride of 256 bytes."},
	}, {
		ID: "columns", Charts: []results.Chart{{Kind: results.Line, Title: "The filter's column", X: "column"}},
		Tables: []results.Table{{
			Title: "Resets per call site", Header: []string{"call site", "resets", "needless"},
			Rows: [][]string{{"ExecScan", "500,001", "all"}, {"ExecAgg", "6"}},
		}},
	}}
	for distance := range 8 {
		for stride := 16; stride <= 1<<15; stride *= 2 {
			params := map[string]string{"stride": strconv.Itoa(stride), "distance": strconv.Itoa(distance)}
			cost := 1e-3 * (2 + math.Sqrt(float64(stride))/float64(1+distance))
			m.timed("hardware", "forward", "local", params, cost)
			m.timed("hardware", "backward", "local", params, cost*(0.8+0.04*math.Log2(float64(stride))))
		}
	}
	for _, table := range []string{"t2", "text8"} {
		for i, column := range []string{"a", "b", "c"} {
			params := map[string]string{"table": table, "column": column}
			m.timed("columns", "baseline", "local", params, 0.49+0.02*float64(i))
			m.timed("columns", "prefetch", "local", params, 0.41+0.055*float64(i))
		}
	}
	return m.judged()
}

// armsRun has a row for each "ARM" or "ARM PLACEMENT", followed by its seconds.
func armsRun(rows ...any) *results.Run {
	m := newMaker("cacheprof compare", 10)
	m.Studies = []results.Study{{Arms: map[string]results.Arm{"stream": {Role: results.Floor}}}}
	for i := 0; i < len(rows); i += 2 {
		arm, placement, _ := strings.Cut(rows[i].(string), " ")
		m.timed("", arm, cmp.Or(placement, "local"), nil, rows[i+1].(float64))
		m.Host.Nodes = max(m.Host.Nodes, min(len(placement), 2))
	}
	return m.judged()
}

// queriesRun has 22 queries in the order of a shell's expansion, their mean, and published times.
func queriesRun() *results.Run {
	m := newMaker("cacheprof pg --study tpch --kit kit", 10)
	m.Studies = []results.Study{{ID: "pg-tpch", Title: "TPC-H", Notes: []string{"head: PostgreSQL 18.0, gcc 12, -O2."}}}
	names := []string{"(all)"}
	for i := range 22 {
		names = append(names, "q"+strconv.Itoa(i+1))
	}
	slices.Sort(names)
	for i, name := range names {
		gain := []float64{0.98, 1, 0.93, 1, 1.04}[i%5]
		for arm, factor := range []float64{1, gain} {
			row := m.timed("pg-tpch", []string{"head", "patched"}[arm], "local", map[string]string{"query": name}, factor*float64(1+i%7)/4)
			row.Published = map[string]results.Figure{results.Time: {Value: 10 - 0.3*float64(arm*(i%4)), Unit: results.Seconds}}
		}
	}
	return m.judged()
}

// pgbenchRun has a patch that gains throughput with many clients.
func pgbenchRun() *results.Run {
	m := newMaker("cacheprof pg --pgbench select-only --clients 1,4,16,64", 10)
	m.Studies = []results.Study{{ID: "pg", Title: "pgbench"}}
	for i, clients := range []float64{1, 4, 16, 64} {
		for arm, name := range []string{"head", "patched"} {
			tps := 9000 * math.Sqrt(clients) * (1 + 0.04*float64(arm*i))
			row := m.timed("pg", name, "local", map[string]string{"script": "select-only", "clients": fmt.Sprint(clients)}, 1/tps)
			row.Metrics["tps"] = results.Measured(results.Kernel, "", each(row.Metrics[results.Time].Samples, func(s float64) float64 { return 1 / s }))
			row.Metrics["latency-p50"] = m.around(results.Kernel, results.Seconds, 0.9*clients/tps)
			row.Metrics["latency-p99"] = m.around(results.Kernel, results.Seconds, 3*clients/tps)
		}
	}
	return m.judged()
}

// historyRuns has a run for each day, the latest first. The kernel changes on the fourth.
func historyRuns() (runs []*results.Run) {
	for day, seconds := range []float64{1, 0.97, 0.97, 0.96, 1.08, 1.07} {
		run := armsRun("main", 1.0, "branch", seconds)
		run.Started = run.Started.AddDate(0, 0, day)
		run.Labels = map[string]string{"commit": fmt.Sprintf("%07x", 0x1a2b3c4*(day+1))}
		if day >= 3 {
			run.Host.Kernel = "6.12.0"
		}
		runs = slices.Insert(runs, 0, run)
	}
	return runs
}

func statRun() *results.Run {
	m := newMaker("cacheprof stat -- ./scan", 1)
	row := m.timed("", "./scan", "default", nil, 0.25)
	cycles := results.Measured(results.PMU, "", []float64{812345678})
	cycles.Running = 0.5
	row.PagesByNode = map[int]int64{0: 12345, 1: 7}
	row.Metrics["cycles"] = cycles
	row.Metrics["task-clock"] = results.Measured(results.Kernel, results.Nanoseconds, []float64{248e6})
	row.Metrics["major-faults"] = results.Measured(results.Kernel, "", []float64{0})
	row.Metrics["LLC-loads"] = results.Unavailable("this CPU has no such event")
	row.Metrics[results.LLCLoadMisses] = results.Unavailable("this CPU has no such event")
	return m.judged()
}
