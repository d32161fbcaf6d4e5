package script

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// whole holds single statements, most with a semicolon that ends nothing.
var whole = []string{
	"vacuum freeze t",
	`select ';', 'it''s;', "a;""b"`,
	`select 'c:\', ';'`,
	`select E'\';', e'a''\';'`,
	`select date'\', ';'`,
	"select 1 -- it's;\n + 1",
	"select /* ; /* ' */ ; */ 1",
	"do $$ begin perform 1; end $$",
	"select $a$ $$ ; $b$ $a$, $é$;$é$",
	"select a$b$ from t where a = $1",
	"create rule r as on insert to t do (select 1; select 2)",
	"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC select case when true then 1 end; select 2; END",
	"create table t as select case when true then 1 end as begin",
	"create view v as select begin atomic from t",
	"create or replace procedure p() begin /* ; */ atomic select 1; end",
	"/*+ SeqScan(t) */ select 1 /* last */",
	"select 'a\r\nb\rc', \"\r\n\", $$\r\n\n$$ -- ;\r, 2",
	`select b'1', x'f', n'\', u&'\0041;', U&"\0041;", 1.e-3, $1$a$;$a$, 1$$;$$`,
	"select 1 +--;\n 2 */* ; */ 3",
	"begin",
	"copy (select * from stdin) to stdout",
}

func sqlOf(s *Script) (all []string) {
	for _, statement := range s.Statements {
		all = append(all, statement.SQL)
	}
	return all
}

func TestStatementsEndWherePsqlEndsThem(t *testing.T) {
	for _, separator := range []string{";", " ;;\n", "; -- don't\n", "; /* x */;\n\\timing on\n\\set ON_ERROR_STOP 1\n"} {
		s, err := Parse("f.sql", strings.Join(whole, separator))
		if err != nil {
			t.Fatal(err)
		}
		if got := sqlOf(s); !slices.Equal(got, whole) {
			t.Errorf("with %q between them, got %q", separator, got)
		}
	}
}

// Line ends within literals and rows are data, so they stay as they were saved.
func TestFilesReadTheSameHoweverSaved(t *testing.T) {
	const clean = "-- é\n\\timing\nCOPY t (a) FROM STDIN; -- rows\n1;'\n\\N\n\\.\n(select 'a\nb');\ncopy t from stdin;\n2\n"
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		saved := strings.NewReplacer("\n", newline).Replace
		want := []Statement{
			{SQL: "COPY t (a) FROM STDIN", Line: 3, Verb: "copy", FromStdin: true, Data: saved("1;'\n\\N\n")},
			{SQL: saved("(select 'a\nb')"), Line: 7, Verb: "select"},
			{SQL: "copy t from stdin", Line: 9, Verb: "copy", FromStdin: true, Data: saved("2\n")},
		}
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved(clean))
		for _, text := range []string{saved(clean), "\ufeff" + saved(clean), utf16} {
			path := filepath.Join(t.TempDir(), "f.sql")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if s, err := Read(path); err != nil || !reflect.DeepEqual(s.Statements, want) {
				t.Errorf("%q: got %+v, %v", text, s, err)
			}
		}
	}
}

func TestFaultsAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"select 1;\nselect\n'a;\n\n":            "f.sql:3: the ' that opens",
		"\ndo $x$ begin end $y$":                "f.sql:2: the $x$ that opens",
		"/* /* */ select 1":                     "f.sql:1: the comment",
		"select 1;\n\\i other.sql":              `f.sql:2: \i is a command of psql`,
		"\\set aid random(1, 9)\n":              `f.sql:1: \set is a command`,
		"select 1\n\\gexec":                     `f.sql:2: \gexec is a command`,
		"select 1\n\\timing\nselect 2":          `f.sql:2: \timing stands within`,
		"copy t from stdin; select 1;\n":        "f.sql:1: COPY FROM stdin must end its line",
		"\\echo 'a\\b' \\i other.sql":           `f.sql:1: \i is a command`,
		"\\echo `make data`":                    `f.sql:1: \echo has a shell command`,
		"select 1 \\; select 2":                 `f.sql:1: \; is a command`,
		"copy t from stdin;\n1\n\\. \nselect 1": `f.sql:3: there are blanks after \.`,
		"/* nothing */;":                        "f.sql has no SQL statement",
		"-- nothing\n;":                         "f.sql has no SQL statement",
		"s\x00e\x00":                            "f.sql has NUL bytes",
	} {
		if _, err := Parse("f.sql", text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLineOfCountsCharacters(t *testing.T) {
	s := Statement{SQL: "ééé\nx", Line: 5}
	for position, want := range map[int]int{0: 5, 4: 5, 5: 6, 99: 6} {
		if got := s.LineOf(position); got != want {
			t.Errorf("position %d is on line %d, want %d", position, got, want)
		}
	}
}

// Each statement stands on the line that it claims, and is one statement when parsed alone.
func FuzzParse(f *testing.F) {
	f.Add(strings.Join(whole, ";\r\n"))
	f.Add("\\echo x\ncopy t from stdin;\n1\n\\.\nselect 1")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("f.sql", text)
		if err != nil {
			return
		}
		lines := strings.Split(text, newlineOf(text))
		for _, statement := range s.Statements {
			token, _ := NextToken(statement.SQL, Standard)
			if first, _, _ := strings.Cut(token.Text, newlineOf(text)); !strings.Contains(lines[statement.Line-1], first) {
				t.Errorf("%q is not on line %d", statement.SQL, statement.Line)
			}
			if strings.Contains(strings.ToLower(text), "standard_conforming_strings") {
				continue // Its quoting may depend on an earlier statement.
			}
			if again, err := Parse("f.sql", statement.SQL); err != nil || !slices.Equal(sqlOf(again), []string{statement.SQL}) {
				t.Errorf("%q alone gives %+v, %v", statement.SQL, again, err)
			}
		}
	})
}
