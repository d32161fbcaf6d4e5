package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// The queries of these tests check what they find, and divide by zero if it is wrong.

const oneRun = " --placement local --rounds 1 --runs 1"

// quickly runs pg as an ordinary user, whose run has no profiles. They would take most of the time.
func (b pgBench) quickly(args string) testbed.Result {
	b.Helper()
	cmd := testbed.Unprivileged(b, strings.Fields("pg -o out "+args)...)
	cmd.Dir, cmd.Env = b.dir, []string{"TMPDIR=" + b.scratch}
	return testbed.Capture(b, cmd)
}

func (b pgBench) measureQuickly(args string) *results.Run {
	b.Helper()
	b.quickly(args).Succeeded(b)
	return b.saved()
}

func twoVersions(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf("--build old=%s --build new=%s ", testbed.DebianPostgres(t), testbed.CondaPostgres(t))
}

// isolatedQueries returns the names of those whose every run had a fresh server.
func isolatedQueries(run *results.Run) (names []string) {
	for _, note := range run.Studies[0].Notes {
		if name, _, ok := strings.Cut(note, ": each run had a fresh server"); ok {
			names = append(names, strings.TrimPrefix(name, "Query "))
		}
	}
	return names
}

func TestPgGivesEveryRunTheSetUpsData(t *testing.T) {
	const asSetUp = "select 1 / (pg_relation_size('t') = (select bytes from size) and count(*) = 2000)::int from t;"
	run := newPgBench(t, map[string]string{
		"setup.sql": `create table t as select generate_series(1, 2000) a; create table size as select pg_relation_size('t') bytes;
			create unlogged table dead as table t; delete from dead; create unlogged sequence n;
			create table b as select 1 a; create index on b using brin (a) with (pages_per_range = 1); insert into b table t`,
		"delete.sql":   "delete from t where a % 2 = 0",
		"rollback.sql": asSetUp + "begin; insert into t table t; rollback",
		"read.sql":     asSetUp,
		"vacuum.sql":   "select 1 / pg_relation_size('dead'); vacuum dead",
		"next.sql":     "select 1 / (nextval('n') = 1)::int",
		"no-xid.sql":   "select 1 / brin_summarize_new_values('b_a_idx')",
	}).measureQuickly("--setup setup.sql --query delete.sql --query rollback.sql --query read.sql --query vacuum.sql " +
		"--query next.sql --query no-xid.sql --placement local --rounds 1 --runs 2")

	wantMetric(t, run.Rows[0], results.Tuples, 2000)
	wantMetric(t, run.Rows[0], "buffer-reads", 0)
	if got := isolatedQueries(run); !slices.Equal(got, []string{"delete", "rollback", "vacuum", "next", "no-xid"}) {
		t.Errorf("isolated: %q", got)
	}
	wantQueryWarnings(t, run)
}

func TestPgProfilesEveryRunOfAQueryThatWrites(t *testing.T) {
	testbed.NeedRoot(t)
	run := newPgBench(t, map[string]string{"setup.sql": pgTable, "q.sql": "update t set a = -a"}).
		measure("--setup setup.sql --query q.sql --placement local --rounds 1 --runs 2")
	p := rowProfile(t, run, run.Rows[0])
	if share := shareUnder(t, p, "cpu-clock", "ExecutorRun") / (1 - shareUnder(t, p, "cpu-clock", "[lost]")); share < 0.8 {
		t.Errorf("%.2f of the samples are under the executor", share)
	}
	if !slices.Contains(p.Comments, "runs of the query in a round: 2") {
		t.Errorf("got comments %q", p.Comments)
	}
}

func TestPgKeepsEachCacheState(t *testing.T) {
	// The query compares the backend's own count of bytes read from the disk, before and after.
	const fromDisk = `substring(pg_read_file('/proc/self/io') from '\nread_bytes: (\d+)')::int8`
	b := newPgBench(t, map[string]string{
		"setup.sql": `create table w (id int primary key, pad text) with (fillfactor = 10);
			insert into w select i, repeat('x', 700) from generate_series(1, 2000) i; vacuum (freeze, analyze) w`,
		"q.sql": `do $$ declare before int8 := ` + fromDisk + `; begin
			perform count(pad) from w where id = any (array(select generate_series(1, 2000, 40)));
			execute format('copy (select %s) to program %L', ` + fromDisk + ` - before, 'cat >>$TMPDIR/../read'); end $$`,
	})
	for state, wantDisk := range map[string]bool{"warm": false, "cold": true} {
		b.shell("rm -f read")
		run := b.measureQuickly("--setup setup.sql --query q.sql --placement local --rounds 1 --runs 2 --cache " + state)
		// The 50 pages would fit in shared buffers.
		if reads := run.Rows[0].Metrics["buffer-reads"].Value; reads < 50 {
			t.Errorf("%s: a run read %v pages", state, reads)
		}
		text, _ := os.ReadFile(filepath.Join(b.dir, "read"))
		counts := strings.Fields(string(text))
		for _, count := range counts[len(counts)-2:] {
			var bytes int
			if _, err := fmt.Sscan(count, &bytes); err != nil || (bytes >= 50*8192) != wantDisk {
				t.Errorf("%s: a timed run read %s bytes from the disk", state, count)
			}
		}
	}
	result := b.quickly("--setup setup.sql --query q.sql --cache hot --set shared_buffers=256kB" + oneRun)
	if row := b.saved().Rows[0]; result.Status != 1 || !strings.Contains(row.Error, "should be hot") {
		t.Errorf("hot data in too few buffers: status %d, error %q", result.Status, row.Error)
	}
}

func TestPgRefusesASettingThatIsNotInForce(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"ok.sql":    "select 1",
		"alter.sql": "alter database postgres set work_mem = '256MB'",
		"set.sql":   "set work_mem = '256MB'; set default_toast_compression = pglz",
	})
	for args, words := range map[string]string{
		"--query ok.sql --setup alter.sql --vary work_mem=64kB,64MB":               "ALTER DATABASE has work_mem=256MB",
		"--query set.sql --set work_mem=64kB":                                      "a SET in the query",
		"--query ok.sql --setup set.sql --vary default_toast_compression=lz4,pglz": "set.sql sets it too",
		"--query ok.sql --vary auto_explain.log_analyze=off,on":                    "no loaded library",
	} {
		result := b.quickly(args + oneRun)
		if result.Status != 1 || !strings.Contains(result.Stderr, "not in force") || !strings.Contains(result.Stderr, words) {
			t.Errorf("%s: got status %d:\n%s", args, result.Status, result.Stderr)
		}
	}
}

func TestPgSetsUpEachArmWithItsOwnSettings(t *testing.T) {
	result := newPgBench(t, map[string]string{
		"setup.sql": "create table z as select repeat(md5(i::text), 400) s from generate_series(1, 9) i; create role plain;" +
			"create table more as select generate_series(1, 100000) where current_setting('default_toast_compression') = 'lz4'",
		"q.sql": `reset role; show shared_buffers;
			select 1 / bool_and(pg_column_compression(s) = current_setting('default_toast_compression'))::int from z;
			set role plain`,
	}).quickly("--setup setup.sql --query q.sql --vary default_toast_compression=pglz,lz4 --vary work_mem=1MB,2MB " +
		"--set shared_preload_libraries=auto_explain --set auto_explain.log_analyze=on --set wal_buffers=-1 " +
		"--set DateStyle=iso" + oneRun).Succeeded(t)
	if setUps := strings.Count(result.Stderr, "setting up"); setUps != 2 {
		t.Errorf("want a set-up for each compression, got:\n%s", result.Stderr)
	}
}

func TestPgGivesNoComparisonOfDifferentRows(t *testing.T) {
	const setting = "current_setting('my.n')::int"
	b := newPgBench(t, map[string]string{
		"setup.sql":  "create table t as select generate_series(1, 9) a",
		"select.sql": "select " + setting,
		"copy.sql":   "copy (select " + setting + ") to stdout",
		"delete.sql": "delete from t where a <= " + setting,
		"clock.sql":  "select clock_timestamp(); do $$ begin raise warning 'password=hunter2 expires'; end $$",
	})
	result := b.quickly("--setup setup.sql --query select.sql --query copy.sql --query delete.sql --query clock.sql " +
		"--vary my.n=1,2 --placement local,default --rounds 1 --runs 1")
	if result.Status != 1 || !strings.Contains(result.Stdout, "different rows") {
		t.Errorf("got %+v", result)
	}
	run := b.saved()
	for _, row := range singleQueries(run) {
		differs := row.Arm == "my.n=2" && row.Params["query"] != "clock"
		if strings.Contains(row.Error, "different rows") != differs || differs && len(row.VersusBaseline) > 0 {
			t.Errorf("%s %v: error %q, comparisons %v", row.Arm, row.Params, row.Error, row.VersusBaseline)
		}
	}
	wantQueryWarnings(t, run,
		"query clock: my.n=1 returns other rows each time", "query clock: my.n=1 warns: ", "query clock: my.n=2 warns: ")
	b.shell("! grep -r hunter2 out")
}

func TestPgMakesTwoVersionsAlike(t *testing.T) {
	b := newPgBench(t, map[string]string{
		// The table is far larger than ANALYZE's sample of 300 rows.
		"setup.sql": `SET transaction_timeout = 0;
			drop schema public; create schema s; alter database postgres set search_path = s;
			create type s.mood as enum ('sad', 'glad');
			create table s.t as select a, hashint4(a) % 99 h, array[a % 7, a] list, md5(a::text) name,
				(case when a % 3 = 0 then 'sad' else 'glad' end)::s.mood mood, int4range(a, 2 * a) span
				from generate_series(1, 20000) a;
			create index on s.t using brin (a); create index on s.t ((h + 1));
			set default_statistics_target = 1; analyze s.t`,
		"statistics.sql": `select attname, null_frac, avg_width, n_distinct, most_common_vals::text, most_common_freqs,
			histogram_bounds::text, correlation, most_common_elems::text from pg_stats where schemaname = 's'`,
		"checksums.sql":   "select 1 / (current_setting('data_checksums') = 'off')::int",
		"maintenance.sql": "select 1 / (current_setting('max_parallel_maintenance_workers') = '0')::int",
		"brin.sql":        "set enable_seqscan = off; select count(*) from t where a > 0",
		"index.sql":       "set enable_seqscan = off; select count(*) from t where h + 1 > -999",
	})
	run := b.measureQuickly(twoVersions(t) + "--setup setup.sql --query brin.sql --query index.sql " +
		"--query statistics.sql --query checksums.sql --query maintenance.sql" + oneRun)
	for _, row := range run.Rows[:2] {
		wantMetric(t, row, results.Tuples, 20000)
	}
	// The planner may look up the ends of the index.
	for _, row := range run.Rows[2:4] {
		if tuples := row.Metrics[results.Tuples].Value; tuples < 20000 || tuples > 20002 {
			t.Errorf("%s: the index scan went through %v tuples", row.Arm, tuples)
		}
	}
	if got := isolatedQueries(run); got != nil {
		t.Errorf("these only read, but were isolated: %q", got)
	}
}

func TestPgFindsWhatDiffersBetweenSetUps(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"setup.sql": `create table t as select gen_random_uuid() id, current_setting('data_checksums') checksums;
			create table same as select generate_series(1, 20000) a; set default_statistics_target = 10; analyze same`,
		"q.sql":      "select id, 1 / (checksums = current_setting('data_checksums'))::int from t",
		"on.sql":     "show data_checksums",
		"sample.sql": "select histogram_bounds from pg_stats where tablename = 'same'",
	})
	b.quickly("--setup setup.sql --query q.sql --query on.sql --query sample.sql --own-statistics " +
		"--vary data_checksums=off,on" + oneRun)
	rows := b.saved().Rows
	if !strings.Contains(rows[1].Error, "the set-up left different rows in table t") {
		t.Errorf("got the error %q", rows[1].Error)
	}
	if rows[3].Error == "" || rows[5].Error == "" {
		t.Errorf("checksums and statistics should differ, but the errors are %q and %q", rows[3].Error, rows[5].Error)
	}
}

func TestPgTreatsTablespacesAlikeAndRemovesThem(t *testing.T) {
	b := newPgBench(t, map[string]string{"q.sql": "select count(*) from t", "bad.sql": "nonsense"})
	b.shell(`mkdir -p space/PG_9_another; test "$(id -u)" != 0 || chown nobody space
		echo "create tablespace s location '$PWD/space';
			create table t tablespace s as select generate_series(1, 100000) a" >setup.sql`)
	run := b.measureQuickly(fmt.Sprintf("--build a=%s --build b=%[1]s --setup setup.sql --query q.sql --cache cold",
		testbed.DebianPostgres(t)) + oneRun)
	for _, row := range run.Rows {
		wantMetric(t, row, results.Tuples, 100000)
	}
	if result := b.quickly("--setup setup.sql --setup bad.sql --query q.sql"); !strings.Contains(result.Stderr, "bad.sql:1") {
		t.Errorf("got %+v", result)
	}
	b.shell(`test "$(ls space)" = PG_9_another`)
}

func TestPgTakesMoreTablesThanThereAreLocks(t *testing.T) {
	var setup strings.Builder
	for i := range 900 {
		fmt.Fprintf(&setup, "create table t%d ();\n", i)
	}
	newPgBench(t, map[string]string{"setup.sql": setup.String(), "q.sql": "table t0"}).measureQuickly(
		"--setup setup.sql --query q.sql --set max_locks_per_transaction=10 --set max_connections=5 " +
			"--set max_wal_senders=0" + oneRun)
}
