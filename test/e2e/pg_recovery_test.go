package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

const quickRecovery = " --placement local --set fsync=off"

var recoveryFiles = map[string]string{
	"setup.sql":  "create table t as select a, 0 b from generate_series(1, 100000) a; create unlogged table u (a int)",
	"update.sql": "update t set b = 1; checkpoint; insert into u values (1); update t set b = 2; vacuum t",
	"read.sql":   "select count(*) from t; insert into u select a from t",
	"copy.sql":   "create table big as select * from t; update t set b = 1",
	"bad.sql":    "update t set b = 1;\nnope",
}

func hasWarning(run *results.Run, words string) bool {
	return slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, words) })
}

func TestPgRecoveryProfilesOnlyTheReplay(t *testing.T) {
	testbed.NeedRoot(t)
	b := newPgBench(t, recoveryFiles)
	run := b.measure(twoVersions(t) + "--setup setup.sql --recovery update.sql --rounds 2" + quickRecovery)
	if len(run.Rows) != 2 || !run.Rows[1].VersusBaseline[results.Time].HasInterval() {
		t.Fatalf("want two rows and their comparison, got %+v", run.Rows)
	}
	for _, row := range run.Rows {
		// Each of 200,000 updates logs more than 60 bytes.
		if size := row.Metrics["wal-bytes"].Value; size < 12e6 {
			t.Errorf("%s replayed %v bytes", row.Arm, size)
		}
		cpu, elapsed := row.Metrics["task-clock"].Value/1e9, row.Metrics[results.Time].Value
		if cpu < 0.005 || cpu > 1.1*elapsed {
			t.Errorf("%s: one process took %v s of CPU in %v s", row.Arm, cpu, elapsed)
		}
		in := samplesByFunction(rowProfile(t, run, row))
		if in["heap_redo"] == 0 {
			t.Errorf("%s: the profile has no heap_redo: %v", row.Arm, in)
		}
		for _, other := range []string{"SyncDataDirectory", "RequestCheckpoint", "CreateCheckPoint", "PostgresMain"} {
			if in[other] > 0 {
				t.Errorf("%s: the profile has %s", row.Arm, other)
			}
		}
	}
	if hasWarning(run, "different rows") {
		t.Errorf("got warnings %q", run.Warnings)
	}
}

// samplesByFunction counts the samples that have each function on their stacks.
func samplesByFunction(p *profile.Profile) map[string]int {
	in := map[string]int{}
	for _, sample := range p.Sample {
		for _, location := range sample.Location {
			for _, line := range location.Line {
				in[line.Function.Name]++
			}
		}
	}
	return in
}

func TestPgRecoverySaysWhenTheWALDiffers(t *testing.T) {
	b := newPgBench(t, recoveryFiles)
	run := b.measureQuickly("--setup setup.sql --recovery update.sql --vary full_page_writes=off,on --rounds 1" + quickRecovery)
	// The table has 443 pages of 8 KiB, and each is logged whole at its first change.
	if images := run.Rows[1].Metrics["wal-bytes"].Value - run.Rows[0].Metrics["wal-bytes"].Value; images < 3e6 {
		t.Errorf("full-page images added %v bytes", images)
	}
	if !hasWarning(run, "of WAL against full_page_writes=off") {
		t.Errorf("got warnings %q", run.Warnings)
	}
}

func TestPgRecoveryGivesNoResultWithoutTheWork(t *testing.T) {
	for name, c := range map[string]struct{ args, want string }{
		"no WAL":     {"--recovery read.sql", "leaves nothing to time"},
		"bad SQL":    {"--recovery bad.sql", "bad.sql:2: ERROR"},
		"lost table": {"--recovery copy.sql --set wal_level=minimal --set max_wal_senders=0 --set wal_skip_threshold=0", "wal_level=minimal"},
	} {
		t.Run(name, func(t *testing.T) {
			result := newPgBench(t, recoveryFiles).quickly("--setup setup.sql --rounds 1 " + c.args + quickRecovery)
			if result.Status != 1 || !strings.Contains(result.Stderr, c.want) {
				t.Errorf("want status 1 and %q, got %d:\n%s", c.want, result.Status, result.Stderr)
			}
		})
	}
}

func TestPgRecoveryRefusesOtherWorkloads(t *testing.T) {
	b := newPgBench(t, nil)
	for args, words := range map[string]string{
		"--recovery a.sql --query b.sql":    "cannot be combined",
		"--study recovery --cache cold":     "cannot be combined",
		"--recovery a.sql --study numa":     "with --setup",
		"--recovery a.sql --recovery b.sql": "one file",
	} {
		b.wantFailure(b.command(args), 2, words)
	}
}

func TestPgRecoveryStudy(t *testing.T) {
	run := newPgBench(t, nil).measureQuickly(fmt.Sprintf("--build a=%s --build b=%[1]s --study recovery --rows 5000 --rounds 1%s",
		testbed.DebianPostgres(t), quickRecovery))
	a, b := run.Rows[0], run.Rows[1]
	if a.Published[results.Time].Value != 44.98 || b.Published[results.Time].Value != 42.11 {
		t.Errorf("got the published times %v and %v", a.Published, b.Published)
	}
	// Each transaction logs an update and a commit.
	if size := a.Metrics["wal-bytes"].Value; size < 5000*100 || hasWarning(run, "of WAL against") || hasWarning(run, "different rows") {
		t.Errorf("identical builds replayed %v and %v bytes, with warnings %q", size, b.Metrics["wal-bytes"].Value, run.Warnings)
	}
}

func TestPgSortStudy(t *testing.T) {
	const args = "--study sort --rows 50000 --set fsync=off" + oneRun
	t.Run("external", func(t *testing.T) {
		// This set-up divides by zero unless the keys are distinct, random and made of all 95 printable characters.
		b := newPgBench(t, map[string]string{"keys.sql": `select 1 / (count(distinct key) = 50000
			and count(distinct right(key, 1)) = 95 and bool_and(key ~ '^[ -~]{10}$' and length(payload) = 90)
			and abs(corr(ascii(key), payload::int8)) < 0.05)::int from gensort`})
		run := b.measureQuickly(twoVersions(t) + "--setup keys.sql " + args)
		for i, published := range []float64{82.1, 75.8} {
			wantMetric(t, run.Rows[i], results.Tuples, 50000)
			if got := run.Rows[i].Published[results.Time].Value; got != published {
				t.Errorf("got the published time %v, want %v", got, published)
			}
		}
		wantQueryWarnings(t, run)
	})
	t.Run("in memory", func(t *testing.T) {
		b := newPgBench(t, nil)
		result := b.quickly("--vary maintenance_work_mem=1MB,64MB " + args)
		rows := b.saved().Rows
		if result.Status != 1 || rows[0].Error != "" || !strings.Contains(rows[1].Error, "sorted in memory") {
			t.Errorf("got status %d, and the errors %q and %q", result.Status, rows[0].Error, rows[1].Error)
		}
	})
}
