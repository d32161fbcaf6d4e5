package e2e

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

const shortPgbench = " --placement local --duration 200ms"

func TestPgbenchSweepsClientsOverTwoVersions(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"setup.sql": "-- One more table\ncreate table seen (client int);",
		// As Windows saves it. The division fails unless :scale and :step have their values.
		"mine.sql": "\ufeff" + strings.ReplaceAll(`\set aid random(1, \`+"\n"+`  100000 * :scale)
			select count(*) as n from pgbench_branches \gset
			\set zero 1 / (1 - abs(:n - :scale) - abs(:step - 7))
			insert into seen values (:client_id);`, "\n", "\r\n"),
	})
	run := b.measureQuickly(twoVersions(t) + "--setup setup.sql --pgbench select-only@3,mine.sql -s 1 -D step=7 " +
		"-M prepared --clients 3,1 --set synchronous_commit=off --rounds 2" + shortPgbench)

	var got []string
	for _, row := range run.Rows {
		got = append(got, row.Arm+" "+row.Params["script"]+" "+row.Params["clients"])
		tps, elapsed := row.Metrics["tps"].Samples, row.Metrics[results.Time].Samples
		if len(tps) != 2 || math.Abs(tps[0]*elapsed[0]-1) > 1e-9 || row.PagesByNode == nil {
			t.Errorf("got %+v", row)
		}
		if _, compared := row.VersusBaseline["tps"]; compared != (row.Arm == "new") {
			t.Errorf("%s has the comparisons %v", row.Arm, row.VersusBaseline)
		}
	}
	const mix = " select-only@3,mine "
	if want := []string{"old" + mix + "1", "new" + mix + "1", "old" + mix + "3", "new" + mix + "3"}; !slices.Equal(got, want) {
		t.Errorf("got rows %q, want %q", got, want)
	}

	report := exec.Command(testbed.Cacheprof(t, testbed.Native), "report", filepath.Join(b.dir, "out"), "--format", "email")
	email := testbed.Capture(t, report).Succeeded(t).Stdout
	for _, want := range []string{
		"\n  create table seen (client int);\n", "\n  \\set aid random(1, 100000 * :scale)\n",
		"Build old: PostgreSQL", "compiled by", "-O2", "--with-icu", "builds new and old differ in version", "pgbench -i -s 1",
	} {
		if !strings.Contains(email, want) {
			t.Errorf("no %q in:\n%s", want, email)
		}
	}
}

// Each transaction sleeps for 50 ms in the server, so the figures have known bounds whatever the host's load.
func TestPgbenchStartsEveryRunAlike(t *testing.T) {
	run := newPgBench(t, map[string]string{
		"setup.sql": "create table runs (start timestamptz primary key)",
		"nap.sql": `insert into runs values (pg_postmaster_start_time()) on conflict do nothing;
			select 1 / (count(*) = 1)::int, pg_sleep(0.05) from runs;`,
	}).measureQuickly("--setup setup.sql --pgbench nap.sql --clients 2 --rounds 2 --placement local --duration 1")

	metrics := run.Rows[0].Metrics
	if tps := metrics["tps"]; !tps.Available() || tps.Value > 2/0.05 {
		t.Errorf("tps is %+v", tps)
	}
	if median := metrics["latency-p50"]; median.Available() && median.Value < 0.05 {
		t.Errorf("the median latency is %+v", median)
	}
	if tail := metrics["latency-p99"]; tail.Available() || !strings.Contains(tail.Reason, "fewer than 100 transactions") {
		t.Errorf("the 99th percentile of at most 40 transactions is %+v", tail)
	}
}

func TestPgbenchGivesNoVerdictOnABadRun(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"setup.sql":    "create table t as select 1 a",
		"aborts.sql":   "select 1 / current_setting('my.divisor')::int;",
		"one.sql":      "select 1 / :client_id;",
		"conflict.sql": "begin isolation level serializable;\nupdate t set a = a + 1;\nselect pg_sleep(0.01);\ncommit;",
		"thinks.sql":   "select 1;\n\\sleep 1 s\n",
	})
	result := b.quickly("--setup setup.sql --vary my.divisor=1,0 --clients 2 --rounds 2 " +
		"--pgbench aborts.sql --pgbench one.sql --pgbench conflict.sql --pgbench thinks.sql" + shortPgbench)

	const aborted, conflict, slowClient = "division by zero", "serialization", "pgbench was the bottleneck"
	want := []string{"", aborted, aborted, aborted, conflict, conflict, slowClient, slowClient}
	for i, row := range b.saved().Rows {
		if (row.Error == "") != (want[i] == "") || !strings.Contains(row.Error, want[i]) || len(row.VersusBaseline) > 0 {
			t.Errorf("%s %v: got error %q and %v, want %q", row.Arm, row.Params, row.Error, row.VersusBaseline, want[i])
		}
	}
	if result.Status != 1 || !strings.Contains(result.Stderr, "no result for my.divisor=0") {
		t.Errorf("got status %d:\n%s", result.Status, result.Stderr)
	}
}

func TestPgbenchRefusesBadInput(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"typo.sql": "select 1;\n\\set a random(1,\n", "old.sql": "\\setrandom a 1 10\n",
		"sets.sql": "SET work_mem TO '1GB';\nselect 1;",
	})
	for args, want := range map[string]string{
		"--pgbench select-only --clients 0":       "--clients takes",
		"--pgbench select-only -M fast":           "-M takes",
		"--pgbench select-only --scale 0":         "--scale must",
		"--pgbench select-only --duration 0":      "--duration must",
		"--pgbench select-only -D x":              "NAME=VALUE",
		"--pgbench select-only@0":                 "above 0",
		"--pgbench select-only,":                  "SCRIPT@WEIGHT",
		"--pgbench select-only --query typo.sql":  "cannot be combined",
		"--pgbench tpcb-like --pgbench tpcb-like": "twice",
		"--query typo.sql --clients 2":            "needs --pgbench",
	} {
		b.wantFailure(b.command(args), 2, want)
	}
	b.wantFailure(b.command("--pgbench select-olny"), 1, "neither a file nor a built-in", "select-only")
	b.wantFailure(b.command("--pgbench sets.sql --set work_mem=4MB"), 1, "sets.sql sets it too")
	b.wantFailure(b.command("--pgbench typo.sql"), 1, "typo.sql:2")
	b.wantFailure(b.command("--pgbench old.sql"), 1, "old.sql:1", "random(MIN, MAX)")
}

func TestPgbenchEndsWithAnInterrupt(t *testing.T) {
	b := newPgBench(t, map[string]string{"nap.sql": "select pg_sleep(1000);"})
	cmd := b.command("--pgbench nap.sql --clients 2 --duration 1h")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	b.await("pgbench", func() bool {
		return slices.ContainsFunc(b.leftovers(), func(path string) bool {
			args, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			return strings.Contains(string(args), "--client=2")
		})
	})
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(stderr.String(), "interrupted") {
		t.Errorf("it ended with %v:\n%s", err, &stderr)
	}
}

func TestPgbenchLeavesTheClientOutOfProfiles(t *testing.T) {
	testbed.NeedRoot(t)
	run := newPgBench(t, map[string]string{"sum.sql": "select sum(a) from generate_series(1, 3000) a;"}).
		measure("--pgbench sum.sql --clients 2 --rounds 1" + shortPgbench)
	p := rowProfile(t, run, run.Rows[0])
	for _, mapping := range p.Mapping {
		if name := filepath.Base(mapping.File); name == "pgbench" || strings.HasPrefix(name, "libpq") {
			t.Errorf("the profile has %s", mapping.File)
		}
	}
	if share := shareUnder(t, p, "cpu-clock", "ExecutorRun") / (1 - shareUnder(t, p, "cpu-clock", "[lost]")); share < 0.5 {
		t.Errorf("%.2f of the samples are under the executor", share)
	}
	// Of the waits, those of the backends stay, and those of processes without work do not.
	waiting := map[string]bool{}
	for _, s := range p.Sample {
		if s.HasLabel("state", "blocked") {
			waiting[strings.Join(s.Label["wait_event"], "")] = true
		}
	}
	if !waiting["Client:ClientRead"] || waiting["Activity:CheckpointerMain"] || waiting["Activity:AutoVacuumMain"] {
		t.Errorf("the wait events are %v", waiting)
	}
	if !slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, "-dbgsym") }) {
		t.Errorf("no advice on Debian's stripped server among %q", run.Warnings)
	}
}
