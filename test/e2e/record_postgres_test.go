package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// These are the problems of docs/running-server.md. Debian's server is stripped.
func TestRecordExplainsAServer(t *testing.T) {
	for name, prefix := range map[string]func(testing.TB) string{
		"debian": testbed.DebianPostgres, "conda": testbed.CondaPostgres,
	} {
		t.Run(name, func(t *testing.T) {
			pg := testbed.Postgres(t, prefix(t), "shared_buffers=512MB", "jit=off", "max_parallel_workers_per_gather=0")
			pg.SQL(t, `create table stock as select 1 as id, 'none' as buyer;
				create unlogged table orders as
					select id, id % 1000 as customer, repeat('x', 200) as note from generate_series(1, 400000) id;
				alter table orders add primary key (id);
				vacuum (freeze, analyze) orders;
				select count(note) from orders`)
			t.Run("row-lock queue", func(t *testing.T) { testRowLockQueue(t, pg) })
			t.Run("scan", func(t *testing.T) { testScanWaitsForBuffers(t, pg) })
			t.Run("spill", func(t *testing.T) { testSpill(t, pg) })
			t.Run("one bad query", func(t *testing.T) { testOneBadQuery(t, pg) })
			t.Run("parallel workers", func(t *testing.T) { testParallelWorkers(t, pg) })
		})
	}
}

// All seven fall asleep before the recording starts, and never wake.
func testRowLockQueue(t *testing.T, pg *testbed.Server) {
	startClients(t, pg, 1, "simple", "begin; update stock set buyer = 'first';\n\\sleep 600 s\nend")
	awaitBackends(t, pg, 1, "state = 'idle in transaction' and backend_xid is not null")
	startClients(t, pg, 7, "simple", "update stock set buyer = 'secret' where id = 1")
	awaitBackends(t, pg, 7, "wait_event_type = 'Lock'")

	r := recordServer(t, pg)
	const query = "update stock set buyer = ? where id = ?"
	queue := r.column("off-cpu").labelled("query", query).labelled("backend_type", "client backend")
	// The first in the queue waits for the holder's transaction, and the rest for the first.
	queue.labelled("wait_event", "Lock:transactionid").wantTotal(float64(r.DurationNanos), 0.03)
	queue.labelled("wait_event", "Lock:tuple").wantTotal(6*float64(r.DurationNanos), 0.03)
	r.wantFirst("state or wait event", "Lock:tuple")
	r.wantFirst("query", query)

	top := testbed.Run(t, "top", r.path, "--by", "query", "--where", "wait_event=Lock:tuple").Succeeded(t).Stdout
	if !strings.Contains(top, query) {
		t.Errorf("top --by query:\n%s", top)
	}
	folded := filepath.Join(t.TempDir(), "waits.folded")
	testbed.Run(t, "flame", r.path, "--by", "wait_event", "--width", "off-cpu", "-o", folded).Succeeded(t)
	if stacks, _ := os.ReadFile(folded); !regexp.MustCompile(`(?m)^Lock:tuple;.*;ProcSleep;`).Match(stacks) {
		t.Errorf("flame --by wait_event:\n%s", stacks)
	}
}

func testScanWaitsForBuffers(t *testing.T, pg *testbed.Server) {
	startClients(t, pg, 1, "simple", "select count(*) from orders where customer < 0")
	r := recordServer(t, pg)
	r.wantFirst("shared structure", "Buffer Blocks")
	waited := r.column("memory-wait")
	waited.labelled("data", "Buffer Blocks").labelled("query", "select count(*) from orders where customer < ?").
		wantShare(waited, 0.5, 1)
}

func testSpill(t *testing.T, pg *testbed.Server) {
	startClients(t, pg, 1, "simple", "set work_mem = '64kB';\nselect * from orders order by customer offset 400000")
	r := recordServer(t, pg)
	cpu := r.column("cpu-clock")
	writes := cpu.where("in BufFileWrite", func(s *profile.Sample) bool {
		return strings.EqualFold(strings.Join(s.Label["wait_event"], ""), "IO:BufFileWrite")
	})
	writes.wantShare(cpu, 0.03, 0.9)
	// The label is that of the moment of the sample, so it agrees with the stack.
	inWrite := writes
	inWrite.samples = slices.Concat(writes.under("FileWrite").samples, writes.under("FileWriteV").samples)
	inWrite.wantShare(writes, 0.95, 1)
	if !regexp.MustCompile(`(?mi)^IO:BufFileWrite `).MatchString(r.summary) {
		t.Error("the summary lacks the spill")
	}
}

func testOneBadQuery(t *testing.T, pg *testbed.Server) {
	for mode, value := range map[string]string{"simple": "?", "prepared": "$1"} {
		t.Run(mode, func(t *testing.T) {
			script := "\\set id random(1, 400000)\n" +
				strings.Repeat("select note from orders where id = :id;\n", 20) +
				"select id from orders where customer = -1 * :id"
			startClients(t, pg, 2, mode, script)
			r := recordServer(t, pg)
			bad := "select id from orders where customer = ? * " + value
			r.wantFirst("query", bad)
			cpu := r.column("cpu-clock")
			scans := cpu.under("heap_getnextslot")
			scans.labelled("query", bad).wantShare(scans, 1, 1)
		})
	}
}

// Each worker starts during the recording, and lives for a few milliseconds.
func testParallelWorkers(t *testing.T, pg *testbed.Server) {
	startClients(t, pg, 1, "prepared", `set max_parallel_workers_per_gather = 2;
		set parallel_leader_participation = off;
		select count(*) from orders where note = 'secret'`)
	scans := recordServer(t, pg).column("cpu-clock").under("ParallelQueryMain;standard_ExecutorRun")
	scans.labelled("backend_type", "parallel worker").labelled("query", "select count(*) from orders where note = ?").
		wantShare(scans, 1, 1)
}

func TestPgLabelsItsProfiles(t *testing.T) {
	testbed.NeedRoot(t)
	run := newPgBench(t, map[string]string{
		"setup.sql": pgTable,
		"scan.sql":  "select sum(a::numeric * 7) from t",
	}).measure("--setup setup.sql --query scan.sql --placement local --rounds 1 --runs 1")

	p := rowProfile(t, run, run.Rows[0])
	index, err := p.SampleIndexByName("cpu-clock")
	if err != nil {
		t.Fatal(err)
	}
	executor := column{t, "cpu-clock", index, p.Sample}.under("standard_ExecutorRun")
	executor.labelled("query", "select sum(a::numeric * ?) from t").labelled("backend_type", "client backend").
		wantShare(executor, 1, 1)
}

// startClients has pgbench repeat a script until the test ends.
func startClients(t *testing.T, pg *testbed.Server, clients int, mode, script string) {
	t.Helper()
	name := fmt.Sprint(mode, clients)
	pgbench := pg.Client("pgbench", "-n", "-T", "600", "-c", strconv.Itoa(clients), "-M", mode, "-f", "-")
	pgbench.Env = append(pgbench.Env, "PGAPPNAME="+name)
	pgbench.Stdin, pgbench.Stderr = strings.NewReader(script+";\n"), t.Output()
	if err := pgbench.Start(); err != nil {
		t.Fatal(err)
	}
	ours := "application_name = '" + name + "'"
	t.Cleanup(func() {
		_ = pgbench.Process.Kill()
		_ = pgbench.Wait()
		pg.SQL(t, "select pg_terminate_backend(pid) from pg_stat_activity where "+ours)
		awaitBackends(t, pg, 0, ours)
	})
	awaitBackends(t, pg, clients, ours+" and backend_type = 'client backend' and query <> ''")
}

func awaitBackends(t *testing.T, pg *testbed.Server, count int, condition string) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " backends have ", condition), func() bool {
		return pg.SQL(t, "select count(*) from pg_stat_activity where "+condition) == strconv.Itoa(count)
	})
}

// A serverRecording is what record --wall wrote and printed.
type serverRecording struct {
	*profile.Profile
	t             *testing.T
	path, summary string
}

func recordServer(t *testing.T, pg *testbed.Server) serverRecording {
	t.Helper()
	r := serverRecording{t: t, path: filepath.Join(t.TempDir(), "profile.pb.gz")}
	r.summary = testbed.Run(t, "record", "--wall", "-p", strconv.Itoa(pg.PID), "--duration", "1s", "-o", r.path).
		Succeeded(t).Stderr
	t.Log("\n" + r.summary)
	var err error
	if r.Profile, err = profiles.Read(r.path); err != nil {
		t.Fatal(err)
	}
	if _, summary, _ := strings.Cut(r.summary, "PostgreSQL's backends"); strings.Count(summary, "\n") > 26 {
		t.Error("the summary does not fit a screen")
	}
	for _, s := range r.Sample {
		if slices.ContainsFunc(s.Label["query"], func(query string) bool { return strings.Contains(query, "secret") }) {
			t.Fatalf("a literal is in %q", s.Label["query"])
		}
	}
	return r
}

func (r serverRecording) column(name string) column { return readColumn(r.t, r.path, name) }

// wantFirst checks the name on the first line of one of the summary's tables.
func (r serverRecording) wantFirst(table, name string) {
	r.t.Helper()
	if !regexp.MustCompile(`(?m)^` + table + `  .*\n` + regexp.QuoteMeta(name) + `  `).MatchString(r.summary) {
		r.t.Errorf("the first %s is not %s", table, name)
	}
}
