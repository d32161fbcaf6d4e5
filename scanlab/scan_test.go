package scanlab

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A fixture is a table in testdata that a server wrote, and that server's answers.
type fixture struct {
	Columns    string
	Attributes json.RawMessage
	Pages      int
	Queries    []struct {
		SQL    string
		Answer Answer
	}
}

// must returns a function that unwraps a result, and ends the test on an error.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func fixtures(t testing.TB) map[string]fixture {
	var all map[string]fixture
	if err := json.Unmarshal(must(os.ReadFile("testdata/expected.json"))(t), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestFixturesGiveTheServersAnswers(t *testing.T) {
	for name, fixture := range fixtures(t) {
		path := filepath.Join("testdata", name+".heap")
		for i, schema := range []Schema{must(ParseColumns(fixture.Columns))(t), must(ReadAttributes(bytes.NewReader(fixture.Attributes)))(t)} {
			for _, want := range fixture.Queries {
				query := must(ParseQuery(schema, want.SQL))(t)
				if fromDDL := i == 0; fromDDL && strings.Contains(want.SQL, "größer") {
					_, err := ScanFile(t.Context(), path, query, Tuned)
					wantError(t, err, "doesn't tell its encoding")
					continue
				}
				for _, variant := range Variants() {
					result := must(ScanFile(t.Context(), path, query, variant))(t)
					if result.Answer.String() != want.Answer.String() || result.Pages != fixture.Pages || result.Undecided != 0 || result.Warnings != nil {
						t.Errorf("%s, %s: got %+v, want %s", want.SQL, variant, result, want.Answer)
					}
				}
			}
		}
	}
}

func TestMisuseIsAnError(t *testing.T) {
	query := must(ParseQuery(must(ParseColumns("a int4"))(t), "select sum(a) from t"))(t)
	_, err := ScanFile(t.Context(), "testdata/t.heap", query, "stream")
	wantError(t, err, "choose from baseline")
	_, err = ScanFile(t.Context(), "testdata/t.heap", Query{}, Tuned)
	wantError(t, err, "query is empty")
}

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "table")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
