package scanlab

import (
	"encoding/json"
	"os"
	"path/filepath"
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

// answering is the variants that have an answer.
func answering() []Variant { return Variants()[:len(Variants())-1] }

func TestFixturesGiveTheServersAnswers(t *testing.T) {
	for name, fixture := range fixtures(t) {
		path := filepath.Join("testdata", name+".heap")
		for _, schema := range []Schema{must(ParseColumns(fixture.Columns))(t), must(ParseAttributes(fixture.Attributes))(t)} {
			relation := must(OpenRelation(path))(t)
			table := must(relation.Load(schema, make([]byte, relation.Pages()*PageSize)))(t)
			for _, want := range fixture.Queries {
				query := must(ParseQuery(schema, want.SQL))(t)
				for _, variant := range answering() {
					result := must(ScanFile(t.Context(), path, query, variant))(t)
					if result.Answer.String() != want.Answer.String() || result.Pages != fixture.Pages ||
						result.Tuples != table.Tuples() || result.Undecided != 0 || result.Warnings != nil {
						t.Errorf("%s, %s: got %+v, want %s", want.SQL, variant, result, want.Answer)
					}
					if got := answerOf(t, table, query, variant); got != want.Answer.String() {
						t.Errorf("%s, %s, loaded: got %s, want %s", want.SQL, variant, got, want.Answer)
					}
				}
			}
		}
	}
}

// answerOf scans the second half of a table and then the first.
func answerOf(t testing.TB, table *Table, query Query, variant Variant) string {
	t.Helper()
	scan := must(NewScan(table, query, variant, Options{}))(t)
	scan.Run(table.Pages()/2, table.Pages())
	scan.Run(0, table.Pages()/2)
	return must(scan.Answer())(t).String()
}
