package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

// singleQueries leaves out the rows of the geometric mean.
func singleQueries(run *results.Run) []results.Row {
	return slices.DeleteFunc(slices.Clone(run.Rows), func(row results.Row) bool { return row.Params["query"] == "(all)" })
}

func queriesOf(run *results.Run, arm string) (names []string) {
	for _, row := range run.Rows {
		if row.Arm == arm {
			names = append(names, row.Params["query"])
		}
	}
	return names
}

func TestPgComparesAQuerySet(t *testing.T) {
	b := newPgBench(t, map[string]string{
		"setup.sql": "create table t as select 1 a",
		"q10.sql":   "table t", "q2.SQL": "table t", ".q3.sql": "hidden", "notes.txt": "no query",
		"q1.sql": "select current_setting('my.n') = '3'",
	})
	result := b.quickly("--setup setup.sql --query . --vary my.n=1,2,3 --placement local --rounds 2 --runs 1")
	run := b.saved()
	if got, want := queriesOf(run, "my.n=2"), []string{"q1", "q2", "q10", "(all)"}; !slices.Equal(got, want) {
		t.Fatalf("got the queries %q, want %q", got, want)
	}
	row := func(arm, query string) *results.Row {
		return run.Find("pg", arm, "local", map[string]string{"query": query})
	}
	for round := range 2 {
		time := func(query string) float64 { return row("my.n=2", query).Metrics[results.Time].Samples[round] }
		if want := math.Cbrt(time("q1") * time("q2") * time("q10")); math.Abs(time("(all)")/want-1) > 1e-9 {
			t.Errorf("round %d: the mean is %v, want %v", round, time("(all)"), want)
		}
	}
	if !row("my.n=2", "(all)").VersusBaseline[results.Time].HasInterval() {
		t.Error("the mean has no interval")
	}
	if mean := row("my.n=3", "(all)"); mean.Metrics[results.Time].Available() || !strings.Contains(mean.Error, "query q1") {
		t.Errorf("an arm that got q1 wrong has the mean %+v", mean)
	}
	if text := strings.Join(strings.Fields(result.Stdout), " "); !strings.Contains(text, "allow for all 3") {
		t.Errorf("nothing says what the intervals mean:\n%s", result.Stdout)
	}
}

func TestPgTakesAShellsExpansionOnlyForQueries(t *testing.T) {
	b := newPgBench(t, map[string]string{"q1.sql": "select 1", "q10.sql": "select 1", "q2.sql": "select 1"})
	run := b.measureQuickly("--query q1.sql q10.sql q2.sql" + oneRun)
	if got, want := queriesOf(run, "postgres"), []string{"q1", "q2", "q10", "(all)"}; !slices.Equal(got, want) {
		t.Errorf("got the queries %q, want %q", got, want)
	}
	b.shell("mkdir empty")
	b.wantFailure(b.command("--setup q1.sql q10.sql --query q2.sql"), 2, `"q10.sql"`, "only --query")
	b.wantFailure(b.command("--query empty"), 1, "no .sql file")
	b.wantFailure(b.command("--query . --query q2.sql"), 1, "q2.sql twice")
	b.wantFailure(b.command("--study tpch"), 2, "--kit")
	b.wantFailure(b.command("--kit . --query q1.sql"), 2, "--study tpch")
}

// The kit's rows and queries are made up, in the forms that the generators write.
// A query divides by zero unless it finds what it should.
func TestPgRunsAKit(t *testing.T) {
	line := func(number int) string {
		return fmt.Sprintf("1|1|1|%d|1|2.50|0|0|A|B|2001-01-01|2001-01-02|2001-01-03|keep dry|bike|a \\ b|\n", number)
	}
	queries := slices.Repeat([]string{"select r_name from region;\nlimit -1;\n"}, 22)
	queries[0] = "select 1 / (count(*) = 3)::int from lineitem\n" +
		"where l_comment = 'a \\ b' and l_shipdate < date '2001-01-09' - interval '5' day (3);\nlimit -1;\n"
	queries[1] = "select 1 / (3 - n) from generate_series(1, 3) n;\nwhere rownum <= 2;\n"
	queries[2] = "select 1 / count(*) from customer where c_address = 'Up, left' and c_comment = '';\n"
	queries[3] = "select 1 / (count(*) = 15)::int from pg_indexes where schemaname = 'public';\n"
	queries[4] = "select 1 / (count(distinct tablename) = 8)::int from pg_stats where schemaname = 'public';\n"
	queries[14] = "create view revenue0 as select * from part;\nselect p_name from revenue0;\ndrop view revenue0;\nlimit -1;\n"
	b := newPgBench(t, map[string]string{
		"region.tbl":   "\ufeff1|Here|none|\r\n\r\n",
		"nation.tbl":   "1|Land|1|none\n",
		"supplier.tbl": "1|Shop|Down|1|555|1.00|none|\n",
		"customer.csv": "c_custkey,c_name,c_address,c_nationkey,c_phone,c_acctbal,c_mktsegment,c_comment\n" +
			`1,Ann,"Up, left",1,555,1.00,toys,` + "\n",
		"part.1.tbl":     "1|bolt|us|ours|long|1|bag|1.00|none|\n",
		"partsupp.tbl":   "1|1|1|1.00|none|\n",
		"orders.tbl":     "1|1|X|1.00|2001-01-01|soon|Bob|0|none|\n",
		"lineitem.tbl.1": line(1) + line(2), "lineitem.tbl.2": line(3),
		"stream.sql": strings.Join(queries, "\n"),
	})
	b.shell("mkdir kit kit/part; mv part.1.tbl kit/part; mv *.* kit")
	result := b.quickly("--study tpch --kit kit --vary work_mem=4MB,8MB" + oneRun).Succeeded(t)
	run := b.saved()
	if got := queriesOf(run, "work_mem=8MB"); len(got) != 23 || got[14] != "q15" || isolatedQueries(run) != nil {
		t.Errorf("got the queries %q, with fresh servers for %q", got, isolatedQueries(run))
	}
	text := strings.Join(strings.Fields(result.Stdout), " ")
	for _, want := range []string{"not comparable to published TPC-H results", "-13.5%"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, result.Stdout)
		}
	}
	b.shell("! grep -r 'r_name from' out")
}
