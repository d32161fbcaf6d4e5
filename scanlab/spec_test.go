package scanlab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTablesHaveThePublishedTuplesAPage(t *testing.T) {
	for name, want := range map[string]int{"large": 185, "t": 226, "t2": 88, "text8": 68, "wide": 1, "accounts": 61} {
		if got := (must(LookupSpec(name))(t).Rows(2000) + 1000) / 2000; got != want {
			t.Errorf("%s has %d tuples a page, want %d", name, got, want)
		}
	}
}

func TestBuiltTablesGiveTheirAnswers(t *testing.T) {
	for _, study := range studyQueries {
		spec := must(LookupSpec(study.table))(t)
		query := must(ParseQuery(spec.Schema(), strings.ReplaceAll(study.sql, "ZZZ", "XXX")))(t)
		for i, rows := range []int{0, 1, spec.Rows(3), spec.Rows(spec.cycle+2) + 1} {
			spec.Frozen = i%2 == 0
			memory := make([]byte, spec.Pages(rows)*PageSize)
			table := must(spec.Build(rows, memory))(t)
			if table.Pages()*PageSize != len(memory) || table.Tuples() != int64(rows) {
				t.Errorf("%d rows of %s: %d pages, %d tuples", rows, spec.Name, table.Pages(), table.Tuples())
			}
			want := spec.Answer(query, rows).String()
			for _, variant := range answering() {
				if got := answerOf(t, table, query, variant); got != want {
					t.Errorf("%s, %d rows, %s: got %s, want %s", study.sql, rows, variant, got, want)
				}
			}

			// As a file, the pages have to pass the checks that a server's do.
			if got := must(ScanFile(t.Context(), writeFile(t, memory), query, Tuned))(t); got.Answer.String() != want {
				t.Errorf("%s, %d rows, from a file: got %s, want %s", study.sql, rows, got.Answer, want)
			}
		}
	}
}

func TestSpecAnswer(t *testing.T) {
	spec := must(LookupSpec("large"))(t)
	query := must(ParseQuery(spec.Schema(), "select count(*), sum(a), sum(b), sum(c) from large"))(t)
	if got, want := spec.Answer(query, 1000).String(), "1000 | 500500 | 0 | NULL"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	large, t2 := must(LookupSpec("large"))(t), must(LookupSpec("t2"))(t)
	table := must(large.Build(10, make([]byte, PageSize)))(t)
	query := must(ParseQuery(large.Schema(), "select sum(a) from large"))(t)

	_, err := large.Build(186, make([]byte, PageSize))
	wantError(t, err, "don't fit")
	_, err = NewScan(table, must(ParseQuery(t2.Schema(), "select sum(a16) from t2"))(t), Baseline, Options{})
	wantError(t, err, "not parsed for this table")
	_, err = NewScan(table, query, "fast", Options{})
	wantError(t, err, "unknown variant")
	_, err = NewScan(table, query, Prefetch, Options{Distance: -1})
	wantError(t, err, "distance")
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
