package scanlab

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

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
			t.Run("unwritten pages", s.testUnwrittenPages)
			t.Run("meaning", s.testMeaningOutsideTheFile)
			t.Run("not valid", s.testNotValid)
			t.Run("built tables", s.testBuiltTables)
			t.Run("stopped", s.testStopped)
		})
	}
}

// schema describes a table with the query in the manual.
func (s server) schema(t *testing.T, table string) Schema {
	query := regexp.MustCompile(`(?s)"(select json_agg.*?)"`).FindSubmatch(must(os.ReadFile("../docs/scan.md"))(t))[1]
	return must(ReadAttributes(strings.NewReader(s.SQL(t, strings.ReplaceAll(string(query), "large", table)))))(t)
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
		if column.MaybeComposite {
			continue
		}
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
			if got := must(ScanFile(t.Context(), path, query, variant))(t); got.Answer.String() != answers[i] {
				t.Fatalf("%s, %s:\n got %s\nwant %s", text, variant, got.Answer, answers[i])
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

	s.check(t, path, schema, "select sum(a) from grown", "")
	s.check(t, path, schema, "select sum(b) from grown", `page 0, item 1, were written without column "b"`)
	s.check(t, path, schema, "select count(c) from grown", `without column "c"`)
}

// check wants the refusal, or the server's own answer if that is empty.
func (s server) check(t *testing.T, path string, schema Schema, query, refusal string) {
	t.Helper()
	got, err := s.scan(t, path, schema, query)
	if refusal != "" {
		wantError(t, err, refusal)
	} else if want := s.SQL(t, query); err != nil || got.Answer.String() != want {
		t.Errorf("%s: got %s, %v, want %s", query, got.Answer, err, want)
	}
}

func copyOf(t *testing.T, path string) string { return writeFile(t, must(os.ReadFile(path))(t)) }

func (s server) testUndecided(t *testing.T) {
	s.SQL(t, `create table unread as select generate_series(1, 100) id; select count(*) from unread`)
	for _, change := range []string{
		"insert into unread select generate_series(1, 20)",
		"begin; select from unread where id <= 3 for share; savepoint s; delete from unread where id <= 3; commit",
	} {
		s.SQL(t, change)
		s.check(t, s.RelationFile(t, "unread"), s.schema(t, "unread"), "select count(*) from unread", "undecided")
		s.SQL(t, "vacuum unread") // as the message advises
		s.compare(t, "unread", s.schema(t, "unread"))
	}
}

// Only a checksum can show that a value has changed. Since PostgreSQL 18 they are on by default.
func (s server) testChecksums(t *testing.T) {
	s.SQL(t, "create table summed as table huge; vacuum freeze summed")
	path, schema := s.RelationFile(t, "summed"), s.schema(t, "summed")
	const query = "select count(*) from summed"
	data := must(os.ReadFile(path))(t)
	const checksum = 2*heap.PageSize + 8
	refusal := ""
	if s.SQL(t, "show data_checksums") == "on" {
		refusal = "page 2: the checksum is wrong"
	}
	for _, stored := range []string{"\x00\x00", string([]byte{^data[checksum], 1})} {
		copy(data[checksum:], stored)
		must(0, os.WriteFile(path, data, 0o600))(t)
		s.check(t, path, schema, query, refusal)
	}
	s.check(t, copyOf(t, path), schema, query, "page 2: the checksum is wrong")
}

func (s server) testUnwrittenPages(t *testing.T) {
	space := filepath.Join(s.Socket, "space")
	s.SQL(t, fmt.Sprintf(`copy (select) to program 'mkdir %s; cat >/dev/null'; create tablespace space location '%[1]s';
		create table near as select generate_series(1, 1000) a; create table far tablespace space as table near;
		create table busy (a int); create unlogged table unlogged as table near; vacuum near, far, unlogged`, space))
	schema := s.schema(t, "near")
	for _, table := range []string{"near", "far"} {
		query := "select count(*) from " + table
		for _, change := range []string{"delete from %s where a = 1", "truncate %s", "insert into %s values (1)"} {
			s.SQL(t, "vacuum "+table)
			path := s.RelationFile(t, table)
			// Other tables' changes don't matter, and the log is followed through them into its next file.
			s.SQL(t, "insert into busy select generate_series(1, 2000)")
			s.check(t, path, schema, query, "")
			s.SQL(t, "select pg_switch_wal();"+fmt.Sprintf(change, table))
			s.check(t, path, schema, query, "since its last checkpoint")

			link := filepath.Join(t.TempDir(), "link")
			must(0, os.Symlink(path, link))(t)
			s.check(t, link, schema, query, map[string]string{"near": "last checkpoint", "far": "in a tablespace"}[table])
		}
	}
	s.check(t, s.RelationFile(t, "unlogged"), schema, "select count(*) from unlogged", "unlogged")
	s.check(t, s.RelationFile(t, "unlogged")+"_init", schema, "select count(*) from unlogged", "init fork")

	// A change while the file is being read.
	s.SQL(t, "vacuum near")
	files := must(heap.FindFiles(s.RelationFile(t, "near")))(t)
	s.SQL(t, "delete from near")
	wantError(t, files.Read(make([]byte, heap.PageSize), 0, heap.NewChecker(schema.columns)), "last checkpoint")

	backup := filepath.Join(t.TempDir(), "backup")
	testbed.Capture(t, s.Client("pg_basebackup", "--no-sync", "--no-verify-checksums", "--checkpoint=fast",
		"--wal-method=none", "--pgdata", backup,
		"--tablespace-mapping", space+"="+backup+"-space")).Succeeded(t)
	s.check(t, backup+strings.TrimPrefix(s.RelationFile(t, "busy"), s.Data), schema, "select count(*) from t", "a backup")
}

// What a query means can depend on things that are in the catalog, and not in the table's file.
func (s server) testMeaningOutsideTheFile(t *testing.T) {
	s.SQL(t, `create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create collation exact (provider = icu, locale = 'und');
		create table words as select 'É' collate blind as blind, 'É' collate exact as exact, 'É' as plain;
		create table parent as select 1 a; create table child () inherits (parent); insert into child values (2);
		create table swapped as select 1::int8 a, 2::int8 x, 3::int8 b; alter table swapped drop x, add c int8;
		create table childless (a int);
		vacuum full pg_class, pg_inherits, pg_collation; vacuum words, parent, swapped`)
	described := func(table string) Schema {
		return must(ParseColumns(testbed.Capture(t, s.Client("psql", "--no-psqlrc", "--command", `\d `+table)).Succeeded(t).Stdout))(t)
	}
	bare := func(table string) Schema {
		return must(ReadAttributes(strings.NewReader(s.SQL(t, `select json_agg(a) from (select *,
			format_type(atttypid, atttypmod) as atttype from pg_attribute where attrelid = '`+table+`'::regclass) a`))))(t)
	}
	full := func(table string) Schema { return s.schema(t, table) }
	for _, c := range []struct {
		table         string
		schema        func(string) Schema
		query         string
		inPlace, copy string // the refusals
	}{
		{"custom", full, "count(*) from custom where pair is not null", "composite", "composite"},
		{"custom", full, "count(pair) from custom where p is not null", "", ""},
		{"words", full, "count(*) from words where blind = 'é'", "nondeterministic", "nondeterministic"},
		{"words", bare, "count(*) from words where blind = 'a'", "nondeterministic", "nondeterministic"},
		{"words", described, "count(*) from words where blind = 'a'", "nondeterministic", "nondeterministic"},
		{"words", described, "count(*) from words where plain = 'a'", "nondeterministic", ""},
		{"words", full, "count(*) from words where exact = 'É'", "", ""},
		{"words", bare, "count(*) from words where plain = 'É'", "", "encoding"},
		{"parent", full, "count(*) from parent", "child tables", "child tables"},
		{"parent", described, "count(*) from parent", "child tables", "child tables"},
		{"parent", full, "count(*) from only parent", "", ""},
		{"swapped", full, "sum(b) from swapped", "", ""},
	} {
		schema, path := c.schema(c.table), s.RelationFile(t, c.table)
		s.check(t, path, schema, "select "+c.query, c.inPlace)
		s.check(t, copyOf(t, path), schema, "select "+c.query, c.copy)
	}

	// Only the data directory shows what these descriptions hide.
	s.check(t, s.RelationFile(t, "parent"), bare("parent"), "select count(*) from parent", "has child tables")
	s.check(t, s.RelationFile(t, "swapped"), described("swapped"), "select sum(b) from swapped", "dropped column")
	schema, path := bare("childless"), s.RelationFile(t, "childless")
	s.SQL(t, "create table late () inherits (childless)")
	s.check(t, path, schema, "select count(*) from childless", "list of child tables")

	path = filepath.Join(s.Data, s.SQL(t, `create database latin encoding 'LATIN1' template template0 tablespace space;
		\connect latin
		create table e tablespace pg_default as select 'café' s union select 'tea';
		vacuum e; checkpoint; select pg_relation_filepath('e')`))
	schema = must(ParseColumns("s text"))(t)
	s.check(t, path, schema, "select count(*) from e where s = 'café'", "encoding is not UTF-8")
	if got := must(s.scan(t, path, schema, "select count(*) from e where s = 'tea'"))(t); got.Answer.String() != "1" {
		t.Errorf("an ASCII string in LATIN1: got %s, want 1", got.Answer)
	}
}

// From PostgreSQL 18, a column may be NOT NULL and hold NULLs.
func (s server) testNotValid(t *testing.T) {
	s.SQL(t, "create table loose as select nullif(i, 2) a from generate_series(1, 3) i; vacuum loose")
	if s.SQL(t, "select current_setting('server_version_num')::int >= 180000") == "t" {
		s.SQL(t, "alter table loose add constraint filled not null a not valid")
	}
	s.compare(t, "loose", must(ParseColumns("a int not null"))(t))
}

// A clean shutdown writes every page, even of an unlogged table.
func (s server) testStopped(t *testing.T) {
	path, schema := s.RelationFile(t, "unlogged"), s.schema(t, "unlogged")
	must(0, syscall.Kill(s.PID, syscall.SIGINT))(t)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(s.Data, "postmaster.pid")); err != nil {
			break
		}
	}
	if got := must(s.scan(t, path, schema, "select count(*) from t"))(t); got.Answer.String() != "1000" {
		t.Errorf("got %s, want 1000", got.Answer)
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
		_, err := s.scan(t, copyOf(t, path), s.schema(t, "pruned"), "select count(*) from t")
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
