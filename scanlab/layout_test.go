package scanlab

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

func TestUpwardTablesRiseAndGiveTheSameAnswers(t *testing.T) {
	const rows = 1000
	spec, _ := LookupSpec("text8")
	spec.Upward = true
	pages := make([]byte, spec.Pages(rows)*PageSize)
	query, err := ParseQuery(spec.Schema(), "select count(*) from text8 where a8 = 'XX'")
	if _, buildErr := spec.Build(rows, pages); err != nil || buildErr != nil {
		t.Fatal(err, buildErr)
	}
	offset := func(item int) uint16 { return binary.LittleEndian.Uint16(pages[24+4*item:]) & 0x7fff }
	for item := range 50 {
		if offset(item) >= offset(item+1) {
			t.Fatalf("item %d is at %d, and the next at %d", item, offset(item), offset(item+1))
		}
	}

	path := filepath.Join(t.TempDir(), "heap")
	if err := os.WriteFile(path, pages, 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := ScanFile(t.Context(), path, query, Baseline)
	if want := spec.Answer(query, rows); err != nil || got.Answer.String() != want.String() {
		t.Errorf("got %v (%v), want %v", got.Answer, err, want)
	}
}
