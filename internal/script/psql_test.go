package script

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// psqlCases have what a list of whole statements can't: settings, meta-commands and rows.
const psqlCases = `
SET standard_conforming_strings = 'off';
select 'it\'s;', n'\';', u&"\", b'\', ';';
reset standard_conforming_strings;
select '\', ';';
set session standard_conforming_strings to false;
select '\';';
discard all;
select '\', ';';
\echo 'a\'\\' "\" \\ select 'after echo';
/*+ hint */ \timing off \x off
select 'hinted';
create table c (n serial, s text);
copy c (s) from stdin (format csv);` + "\na;\n \\.\n\"b\r\nc\"\n\\.\n" + "copy c (s) from stdout;\r\nd\r\n\\.\r\n"

// randomStatements are seldom valid SQL, but psql splits them all the same.
func randomStatements(random *rand.Rand, n int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var text strings.Builder
	for range n {
		statement := "select "
		for range random.IntN(12) {
			statement += pick("'", "'", " e'", " b'", " n'", " u&'", `"`, "$$", "$a$", "$1", "/*", "*/", "--", `\`,
				"(", ")", ";", ";", " 1 ", " a", "é", "+", "-", " ", "\n", "\r\n", " begin atomic ", " end ")
		}
		// Keep those that leave nothing open for the next.
		statement += "\n;\n"
		if s, err := Parse("", statement+"last"); err == nil && s.Statements[len(s.Statements)-1].SQL == "last" {
			text.WriteString(statement)
		}
	}
	return text.String()
}

// normalize leaves out what psql drops or adds outside quotes: empty lines, and the end of a statement.
func normalize(statement string) string {
	var text, kept strings.Builder
	tokens, err := tokensOf(statement, Standard)
	if err != nil { // It is one of those with backslash quoting, which have one line.
		return strings.TrimSuffix(statement, ";")
	}
	empty := true
	for i, token := range tokens {
		switch {
		case token.Kind == Space:
			text.WriteString(strings.ReplaceAll(token.Text, "\n", ""))
		case token.Text != ";" || i < len(tokens)-1:
			kept.WriteString(text.String() + token.Text)
			text.Reset()
			empty = empty && token.Kind == Comment
		}
	}
	if empty {
		return ""
	}
	return kept.String()
}

// loggedStatements returns what the server has received so far, valid or not.
func loggedStatements(t *testing.T, server *testbed.Server) (statements []string) {
	server.SQL(t, "select 'the end'")
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		log, _ := os.ReadFile(filepath.Join(server.Data, "log", "all.json"))
		if !strings.Contains(string(log), "the end") {
			continue // The server's logger is a process of its own.
		}
		for line := range strings.Lines(string(log)) {
			var entry struct{ Message, Statement string }
			if json.Unmarshal([]byte(line), &entry) != nil || strings.Contains(line, "the end") {
				break
			}
			if statement, ok := strings.CutPrefix(entry.Message, "statement: "); ok {
				statements = append(statements, statement)
			} else if entry.Statement != "" && (len(statements) == 0 || statements[len(statements)-1] != entry.Statement) {
				statements = append(statements, entry.Statement) // A syntax error comes before the logging.
			}
		}
		return statements
	}
	t.Fatal("the server's log is incomplete")
	return nil
}

func TestStatementsAreThoseThatPsqlSends(t *testing.T) {
	text := psqlCases + strings.Join(whole, ";\n") + ";\nrollback;\n" + randomStatements(rand.New(rand.NewPCG(1, 2)), 3000)
	parsed, err := Parse("f.sql", text)
	if err != nil {
		t.Fatal(err)
	}
	// An error repeats its statement in the log, so repeats can't be told apart.
	clean := func(statements []string) (all []string) {
		for _, statement := range statements {
			if s := normalize(statement); s != "" && (all == nil || all[len(all)-1] != s) {
				all = append(all, s)
			}
		}
		return all
	}
	for _, prefix := range []string{testbed.DebianPostgres(t), testbed.CondaPostgres(t)} {
		server := testbed.Postgres(t, prefix,
			"logging_collector=on", "log_destination=jsonlog", "log_filename=all", "log_statement=all")
		psql := server.Client("psql", "--no-psqlrc", "--file=-")
		psql.Stdin = strings.NewReader(text)
		testbed.Capture(t, psql).Succeeded(t)
		if diff := cmp.Diff(clean(loggedStatements(t, server)), clean(sqlOf(parsed))); diff != "" {
			t.Errorf("%s: -psql +ours:\n%s", prefix, diff)
		}

		// The rows that we would send load as psql's did.
		want := server.SQL(t, "select json_agg(s order by n) from c; truncate c")
		for _, statement := range parsed.Statements {
			if statement.FromStdin {
				psql := server.Client("psql", "--no-psqlrc", "--command", statement.SQL)
				psql.Stdin = strings.NewReader(statement.Data)
				testbed.Capture(t, psql).Succeeded(t)
			}
		}
		if got := server.SQL(t, "select json_agg(s order by n) from c"); got != want || want != `["a;", " \\.", "b\r\nc", "d"]` {
			t.Errorf("%s: our rows are %s, and psql's %s", prefix, got, want)
		}
	}
}
