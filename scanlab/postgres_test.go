package scanlab

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
	"github.com/cacheprof/cacheprof/test/testbed"
)

type server struct{ *testbed.Server }

func TestAgainstServers(t *testing.T) {
	for name, prefix := range map[string]string{"debian": testbed.DebianPostgres(t), "conda": testbed.CondaPostgres(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := server{testbed.Postgres(t, prefix)}
			s.SQL(t, string(must(os.ReadFile("testdata/lives.sql"))(t)))
			t.Run("answers", s.testAnswers)
			t.Run("pasted definitions", s.testPastedDefinitions)
			t.Run("added columns", s.testAddedColumns)
			t.Run("undecided", s.testUndecided)
			t.Run("checksums", s.testChecksums)
			t.Run("other files", s.testOtherFiles)
			t.Run("built tables", s.testBuiltTables)
		})
	}
}

func (s server) schema(t *testing.T, table string) Schema {
	return must(ReadAttributes(strings.NewReader(s.SQL(t, `select json_agg(a order by attnum) from (
		select *, format_type(atttypid, atttypmod) as atttype from pg_attribute
		where attrelid = '`+table+`'::regclass and attnum > 0) a`))))(t)
}

// queriesOver returns queries that count, sum and filter on every column.
func queriesOver(table string, schema Schema) []string {
	all, filters := []string{"count(*)"}, []string{""}
	for i, column := range schema.columns {
		if column.Name == "" {
			continue
		}
		name := `"` + column.Name + `"`
		all = append(all, "count("+name+")")
		tests := []string{"is null", "is not null"}
		if column.Kind == sql.Integer {
			all = append(all, "sum("+name+")")
			tests = append(tests, "= 2", "= 7", "= -1", "= 9223372036854775807")
		} else if column.Kind != sql.Opaque && column.Name != "packed" && column.Name != "far" {
			tests = append(tests, "= ''", "= 'a '", "= 'ab'", "= 'then'", "= 'old'", "= 'größe'", "= '"+strings.Repeat("t", 200)+"'")
		}
		if i < 10 || i >= len(schema.columns)-3 {
			for _, test := range tests {
				filters = append(filters, "where "+name+" "+test)
			}
		}
	}
	var queries []string
	for _, filter := range filters {
		queries = append(queries,
			fmt.Sprintf("select %s from %s %s;", strings.Join(all, ", "), table, filter),
			fmt.Sprintf("select count(*) from %s %s;", table, filter))
	}
	return queries
}

// compare checks the table's file against the server's own answers.
func (s server) compare(t *testing.T, name string, schema Schema) {
	t.Helper()
	queries := queriesOver(name, schema)
	answers := strings.Split(s.SQL(t, "\\pset null NULL\n\\pset fieldsep ' | '\n"+strings.Join(queries, "\n")), "\n")
	path := s.RelationFile(t, name)
	for i, text := range queries {
		query := must(ParseQuery(schema, text))(t)
		// The engine's own tests show that the variants agree, so the slower ones take turns.
		for _, variant := range []Variant{Variants()[i/2%6], Tuned} {
			if got := must(ScanFile(t.Context(), path, query, variant))(t); got.Answer.String() != answers[i] || got.Warnings != nil {
				t.Fatalf("%s, %s:\n got %s %q\nwant %s", text, variant, got.Answer, got.Warnings, answers[i])
			}
		}
	}
}

func (s server) scan(t *testing.T, path string, schema Schema, query string) (Result, error) {
	return ScanFile(t.Context(), path, must(ParseQuery(schema, query))(t), Tuned)
}

func (s server) testAnswers(t *testing.T) {
	for table := range strings.SplitSeq(s.SQL(t, "select tablename from pg_tables where schemaname = 'public'"), "\n") {
		s.compare(t, table, s.schema(t, table))
	}
	for _, column := range []string{"packed", "far"} {
		_, err := s.scan(t, s.RelationFile(t, "toasted"), s.schema(t, "toasted"), "select count(*) from t where "+column+" = 'x'")
		wantError(t, err, `column "`+column+`" (text) has compressed or out-of-line`)
	}
}

func (s server) testPastedDefinitions(t *testing.T) {
	dump := testbed.Capture(t, s.Client("pg_dump", "--schema-only", "--table=typed")).Succeeded(t).Stdout
	s.compare(t, "typed", must(ParseColumns(regexp.MustCompile(`(?s)CREATE TABLE.*?\n\);`).FindString(dump)))(t))
	for _, command := range []string{`\d typed`, `\d+ typed`} {
		described := testbed.Capture(t, s.Client("psql", "--no-psqlrc", "--command", command)).Succeeded(t).Stdout
		s.compare(t, "typed", must(ParseColumns(described))(t))
	}
}

func (s server) testAddedColumns(t *testing.T) {
	s.SQL(t, `create table grown as select 1 as a; alter table grown add b int default 7, add c int; table grown`)
	path, schema := s.RelationFile(t, "grown"), must(ParseColumns("a int, b int default 7, c int"))(t)

	if got := must(s.scan(t, path, schema, "select sum(a) from t"))(t); got.Answer.String() != "1" || got.Warnings != nil {
		t.Errorf("an old column: got %+v", got)
	}
	if got := must(s.scan(t, path, schema, "select count(c) from t"))(t); got.Answer.String() != "0" || len(got.Warnings) != 1 {
		t.Errorf("an added column: got %+v", got)
	}
	_, err := s.scan(t, path, schema, "select sum(b) from t")
	wantError(t, err, `page 0, item 1, were written without column "b"`)
}

func (s server) testUndecided(t *testing.T) {
	s.SQL(t, `create table unread as select generate_series(1, 100) id; select count(*) from unread;
		begin; select from unread where id <= 3 for share; savepoint s; delete from unread where id <= 3; commit;
		insert into unread select generate_series(1, 20)`)
	got := must(s.scan(t, s.RelationFile(t, "unread"), s.schema(t, "unread"), "select count(*) from t"))(t)
	if got.Answer.String() != "97" || got.Undecided != 23 || len(got.Warnings) != 1 {
		t.Errorf("got %+v, want 97, with 3 multixact deletions and 20 insertions undecided", got)
	}
	s.SQL(t, "vacuum unread") // as the warning advises
	s.compare(t, "unread", s.schema(t, "unread"))
}

// Only a checksum can show that a value has changed. Since PostgreSQL 18 they are on by default.
func (s server) testChecksums(t *testing.T) {
	data := must(os.ReadFile(s.RelationFile(t, "huge")))(t)
	data[3*heap.PageSize-16]++
	got := must(s.scan(t, writeFile(t, data), s.schema(t, "huge"), "select count(*) from t"))(t)
	warned := len(got.Warnings) == 1 && strings.Contains(got.Warnings[0], "wrong on page 2 (pages in all: 1)")
	if warned != (s.SQL(t, "show data_checksums") == "on") {
		t.Errorf("got %q", got.Warnings)
	}
}

func (s server) testOtherFiles(t *testing.T) {
	s.SQL(t, `create index by_hash on pruned using hash (id); create index by_brin on pruned using brin (id);
		create index by_gin on typed using gin (h); create index by_gist on typed using gist (s); vacuum pruned`)
	table := s.RelationFile(t, "pruned")
	files := map[string]string{
		table + "_fsm": "free space map",
		table + "_vm":  "visibility map",
		filepath.Join(s.Data, "global/pg_control"): "page 0: ",
		filepath.Join(s.Data, "PG_VERSION"):        "page 0 ",
		s.RelationFile(t, "typed"):                 "page 0, item 1: the tuple has 25 columns, not 3",
	}
	for _, name := range []string{"pruned_pkey", "by_hash", "by_brin", "by_gin", "by_gist", "typed_id_seq"} {
		files[s.RelationFile(t, name)] = "page 0: this is a page of an index or a sequence"
	}
	for path, want := range files {
		// Under another name, only the contents can give a file away.
		copied := writeFile(t, must(os.ReadFile(path))(t))
		_, err := s.scan(t, copied, s.schema(t, "pruned"), "select count(*) from t")
		wantError(t, err, want)
	}
}

// The server itself reads the pages that the lab builds, when they are put in place of an empty table's.
func (s server) testBuiltTables(t *testing.T) {
	for _, name := range []string{"large", "t", "t2", "text8", "wide", "accounts"} {
		source := must(workload.Table{Name: name, Rows: 500}.Open())(t)
		memory := make([]byte, source.Bytes())
		must(source.Fill(memory))(t)
		var columns []string
		for _, column := range source.Columns {
			columns = append(columns, column.Name+" "+column.Type.Name)
		}
		s.SQL(t, fmt.Sprintf("create table %s (%s)", name, strings.Join(columns, ", ")))
		if err := os.WriteFile(s.RelationFile(t, name), memory, 0o600); err != nil {
			t.Fatal(err)
		}
		text := queriesOver(name, Schema{source.Columns})[0]
		got := s.SQL(t, "set ignore_checksum_failure = on; set client_min_messages = error;\n\\pset null NULL\n\\pset fieldsep ' | '\n"+text)
		if want := source.Answer(must(sql.ParseQuery(source.Columns, text))(t)).String(); got != want {
			t.Errorf("%s: the server reads %s, want %s", text, got, want)
		}
	}
}
