package postgres

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestParseQgenTakesEveryDialect(t *testing.T) {
	want := []string{"select a from t\nlimit 10", "create view v as select 1", "select b from v\nlimit all"}
	for _, count := range []string{
		"limit %d;\n", "where rownum <= %d;\n", "set rowcount %d\ngo\n\n", "--#SET ROWS_FETCH %d\n", "FIRST %d", "first %d\n",
		".SET RETCANCEL ON\n.SET RETLIMIT %d\n",
	} {
		ten, all := fmt.Sprintf(count, 10), fmt.Sprintf(count, -1)
		first, second := "\nselect a from t;\n", "\ncreate view v as select 1;\nselect b from v;\ndrop view v;\n"
		trailing := first + ten + second + all
		for _, text := range []string{trailing, strings.ReplaceAll(trailing, "\n", "\r\n"), ten + first + all + second} {
			statements, err := parseQgen("q", text)
			var got []string
			for _, s := range statements {
				got = append(got, s.SQL)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%q: got %q, %v", text, got, err)
			}
		}
	}
}

func FuzzParseQgen(f *testing.F) {
	f.Add("select interval '1' day (3);\nset rowcount -1\ngo\ndrop view v;")
	f.Add("limit 1; create view v as select 1; select 1")
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := parseQgen("q", text)
		for _, s := range statements {
			if s.Verb == "limit" {
				t.Errorf("a row count stands alone: %q", s.SQL)
			}
		}
	})
}

func FuzzKitRows(f *testing.F) {
	f.Add("1|a|b|\r\n\n2|c||")
	f.Add("r_regionkey,r_name,r_comment\n1,a,\"b,c\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, _ := kitTables[0].readRows(strings.NewReader(text))
		if rows == nil {
			return
		}
		if got, _ := io.ReadAll(rows); strings.Contains(string(got), "\n\n") {
			t.Errorf("a blank line is left in %q", got)
		}
	})
}

// kitOf makes a kit of files, given as NAME or NAME=TEXT.
func kitOf(t *testing.T, files ...string) *kit {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "kit [1]")
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	k, err := openKit(folder)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestKitFindsATableOrSaysWhyNot(t *testing.T) {
	for files, want := range map[string]string{
		"part.tbl partsupp.tbl part.tbl.u1 reference/part.tbl.1": "=part.tbl",
		"data/part/part.2.csv data/part/part.1.csv":              "=part.1.csv part.2.csv",
		"PART.TBL.1 PART.TBL.2":                                  "=PART.TBL.1 PART.TBL.2",
		"part.tbl.1 part.tbl.3":                                  "not chunk 2",
		"part.tbl part.tbl.1":                                    "keep one",
		"part.tbl part.csv":                                      "keep one",
		"small/part.tbl large/part.tbl":                          "keep one",
		"part.parquet":                                           "no part.tbl or part.csv",
	} {
		paths, err := kitOf(t, strings.Fields(files)...).dataFiles("part")
		for i := range paths {
			paths[i] = filepath.Base(paths[i])
		}
		if "="+strings.Join(paths, " ") != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %s", files, paths, err, want)
		}
	}
}

func TestKitFindsItsQueriesOrSaysWhyNot(t *testing.T) {
	const template = "queries/1.sql=:x\nselect :1;\n:n -1"
	stream := strings.Repeat("select 1;\n", tpchQueries)
	for _, test := range []struct {
		files   []string
		queries int
		err     string
	}{
		{[]string{template, "out/Q01.sql=select 1", "out/query_22.sql=select 1", "23.sql=select 1"}, 2, ""},
		{[]string{template, "all.sql=" + stream, "schema.sql=create table t ()"}, tpchQueries, ""},
		{[]string{template}, 0, "only their templates"},
		{[]string{"all.sql=select 1;" + stream}, 0, "holds 23 queries"},
		{[]string{"all.sql=delete from t;" + stream}, 0, "all.sql:1: this is neither"},
		{[]string{"a.sql=" + stream, "b.sql=" + stream}, 0, "keep one"},
		{[]string{"1.sql=select 1", "q1.sql=select 1"}, 0, "keep one"},
	} {
		queries, err := kitOf(t, test.files...).queries()
		if len(queries) != test.queries || (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) {
			t.Errorf("%q: got %d queries, %v", test.files, len(queries), err)
		}
	}
}

func TestShuffledStreamsAreRefused(t *testing.T) {
	queries, err := kitOf(t,
		"15.sql=create view revenue3 as select 1; select 1", "16.sql=create view revenue0 as select 1; select 1").queries()
	if err != nil {
		t.Fatal(err)
	}
	if queries[15].checkIsNumber(15) == nil || queries[16].checkIsNumber(16) == nil || queries[16].checkIsNumber(15) != nil {
		t.Error("only stream 0's view, in query 15, should pass")
	}
}
