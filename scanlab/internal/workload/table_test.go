package workload

import (
	"encoding/binary"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

func open(t *testing.T, table Table) *Source {
	t.Helper()
	source, err := table.Open()
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func fill(t *testing.T, source *Source) []byte {
	t.Helper()
	pages := make([]byte, source.Bytes())
	if _, err := source.Fill(pages); err != nil {
		t.Fatal(err)
	}
	return pages
}

func TestTablesHaveThePublishedTuplesAPage(t *testing.T) {
	for name, want := range map[string]int{"large": 185, "t": 226, "t2": 88, "text8": 68, "wide": 1, "accounts": 61} {
		source := open(t, Table{Name: name, Bytes: 2000 * heap.PageSize})
		if got := (source.Rows + 1000) / 2000; got != want || source.Pages != 2000 {
			t.Errorf("%s has %d tuples on each of %d pages, want %d", name, got, source.Pages, want)
		}
	}
}

func TestPagesPassTheChecksOfAServers(t *testing.T) {
	for name, spec := range specs {
		pastCycle := open(t, Table{Name: name, Bytes: int64(spec.cycle+2) * heap.PageSize}).Rows + 1
		for _, table := range []Table{{Name: name, Rows: 1, Unfrozen: true}, {Name: name, Rows: pastCycle, Upward: true}} {
			source := open(t, table)
			pages, checker := fill(t, source), heap.NewChecker(source.Columns)
			for block := range source.Pages {
				if err := checker.Check(pages[block*heap.PageSize:][:heap.PageSize], block); err != nil {
					t.Fatalf("%+v: %v", table, err)
				}
			}
			if checker.Visible != int64(table.Rows) {
				t.Errorf("%+v has %d tuples", table, checker.Visible)
			}
		}
	}
}

func TestUpwardTuplesRise(t *testing.T) {
	page := fill(t, open(t, Table{Name: "t", Rows: 100, Upward: true}))
	offset := func(item int) uint16 { return binary.LittleEndian.Uint16(page[24+4*item:]) & 0x7fff }
	for item := range 99 {
		if offset(item) >= offset(item+1) {
			t.Fatalf("item %d is at %d, and the next at %d", item, offset(item), offset(item+1))
		}
	}
}

func TestAnswer(t *testing.T) {
	source := open(t, Table{Name: "large", Rows: 1000})
	query, err := sql.ParseQuery(source.Columns, "select count(*), sum(a), sum(b), sum(c) from large")
	if got, want := source.Answer(query).String(), "1000 | 500500 | 0 | NULL"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
