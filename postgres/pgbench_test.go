package postgres

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func logOf(t *testing.T, text string) *transactionLog {
	t.Helper()
	l := newTransactionLog(time.Unix(100, 0), time.Unix(102, 0))
	if err := l.read(strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestTransactionsCountByTheirShareOfTheTimedPart(t *testing.T) {
	l := logOf(t, `0 1 500000 0 99 500000
0 2 1000000 0 100 500000
0 3 1000000 0 101 500000
0 4 2000000 0 103 500000
1 1 failed 0 99 0
`)
	if l.timed != 0.5+1+0.25 || l.tps() != 0.875 || l.succeeded != 4 || l.failed != 1 || l.ended != 2 ||
		l.meanLatency() != 1.125 {
		t.Errorf("got %+v", l)
	}
}

// Clients that never pause have the throughput that Little's law gives, however the timed part cuts their transactions.
func TestThroughputOfSteadyClients(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		l, clients, latency := logOf(t, ""), 1+random.IntN(4), 1000+random.Int64N(5e6)
		for range clients {
			for ended := 90e6 + random.Int64N(latency); ended < 110e6; ended += latency {
				l.add(latency, ended)
			}
		}
		if want := float64(clients) * 1e6 / float64(latency); math.Abs(l.tps()/want-1) > 1e-9 {
			t.Fatalf("%d clients of %d us: %v tps, want %v", clients, latency, l.tps(), want)
		}
	}
}

func TestPercentilesResolvePartsOfAMicrosecond(t *testing.T) {
	l := logOf(t, strings.Repeat("0 1 20 0 101 0\n", 40)+strings.Repeat("0 1 21 0 101 0\n", 50)+
		strings.Repeat("0 1 900 0 101 0\n", 10))
	for share, want := range map[float64]float64{0.5: 20.7e-6, 0.99: 900.4e-6} {
		if got := l.latency(share); math.Abs(got-want) > 1e-12 {
			t.Errorf("latency(%v) = %v, want %v", share, got, want)
		}
	}
}

func FuzzPgbenchOutput(f *testing.F) {
	f.Add("0 1 20 0 101 0\n0 2 failed 0 101 5\n0 3 2")
	f.Add(summaryOf15)
	f.Fuzz(func(t *testing.T, text string) {
		l := newTransactionLog(time.Unix(100, 0), time.Unix(102, 0))
		if l.read(strings.NewReader(text)) == nil && (l.timed < 0 || l.timed > float64(l.succeeded) || l.ended > l.succeeded) {
			t.Errorf("got %+v", l)
		}
		if s, err := parseSummary(text); err == nil && (s.processed < 0 || s.serverLatency < 0) {
			t.Errorf("got %+v", s)
		}
	})
}

const summaryOf15 = `number of transactions actually processed: 90
latency average = 11.000 ms
statement latencies in milliseconds and failures:
         0.004           0  \set a random(1, 10)
         0.250           0  select :a;
         0.500           0  \endpipeline
        10.246           0  \sleep 10 ms
`

func TestSummaryTellsTheServersTimeFromTheClients(t *testing.T) {
	summaryOf14 := strings.ReplaceAll(summaryOf15, "           0  ", "  ")
	for _, text := range []string{summaryOf15, summaryOf14} {
		s, err := parseSummary(text)
		if err != nil || s.processed != 90 || math.Abs(s.serverLatency-750e-6) > 1e-12 {
			t.Errorf("got %+v, %v", s, err)
		}
	}
	if got := scriptBottleneck(0.75, 11); !strings.Contains(got, "93%") {
		t.Errorf("a long pause gives %q", got)
	}
	if got := scriptBottleneck(2, 11); got != "" {
		t.Errorf("a short pause gives %q", got)
	}
}

func TestCPUBottleneck(t *testing.T) {
	for name, c := range map[string]struct {
		client, server threadTimes
		want           bool
	}{
		"a busy thread":       {threadTimes{1: {30, 0}, 2: {95, 0}}, threadTimes{3: {900, 0}}, true},
		"room to spare":       {threadTimes{1: {70, 5}}, threadTimes{3: {20, 0}}, false},
		"most of one CPU":     {threadTimes{1: {75, 25}}, threadTimes{3: {25, 10}}, true},
		"preempted by others": {threadTimes{1: {10, 88}}, threadTimes{3: {15, 60}}, false},
	} {
		if got := cpuBottleneck(c.client, c.server, 100); (got != "") != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestSplitCPUs(t *testing.T) {
	// CPUs n and n+4 are the threads of one core.
	siblings := func(cpu int) []int { return []int{cpu % 4, cpu%4 + 4} }
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for name, c := range map[string]struct {
		usable, placed []int
		want           cpuSplit
	}{
		"one node":  {all, all, cpuSplit{[]int{2, 6, 3, 7}, []int{0, 4, 1, 5}}},
		"two nodes": {all, []int{0, 1, 4, 5}, cpuSplit{[]int{0, 1, 4, 5}, []int{2, 6, 3, 7}}},
		"--cpu":     {all, []int{1}, cpuSplit{[]int{1}, []int{0, 4, 2, 6, 3, 7}}},
		"one core":  {[]int{0, 4}, []int{0, 4}, cpuSplit{[]int{4}, []int{0}}},
		"one CPU":   {[]int{3}, []int{3}, cpuSplit{[]int{3}, []int{3}}},
	} {
		if got := splitCores(groupByCore(c.usable, siblings), c.placed); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMixesAreNamedByTheirScripts(t *testing.T) {
	mixes, err := parseMixes([]string{"a/read.sql@9, tpcb-like@1", "b/read.sql,me@home.sql"})
	if got := fmt.Sprint(mixes[0].name(), " ", mixes[1].name()); err != nil || got != "a/read.sql@9,tpcb-like@1 b/read.sql,me@home" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPgbenchMakesItsTablesOnlyIfNeeded(t *testing.T) {
	for _, c := range []struct {
		setup, source, text string
		want                bool
	}{
		{"select 1", "select-only", "", true},
		{"select 1", "f.sql", "table PGBENCH_ACCOUNTS", true},
		{"create view v as table pgbench_tellers", "f.sql", "table v", true},
		{"create table t ()", "f.sql", "table t", false},
		{"CREATE UNLOGGED TABLE public.pgbench_accounts ()", "select-only", "", false},
	} {
		w := pgbenchWorkload{Comparison: &Comparison{}, mixes: []mix{{{source: c.source, text: c.text}}}}
		w.setup = slices.Insert(w.setup, 0, builtIn("setup", c.setup))
		if got := w.needsTables(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
