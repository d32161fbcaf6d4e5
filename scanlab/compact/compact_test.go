package compact_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/compact"
)

// scan goes through a file, so that the pages are checked as strictly as a stranger's.
func scan(t *testing.T, pages []byte, query scanlab.Query) scanlab.Result {
	t.Helper()
	path := filepath.Join(t.TempDir(), "heap")
	if err := os.WriteFile(path, pages, 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := scanlab.ScanFile(t.Context(), path, query, scanlab.Baseline)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// gaps counts the bytes between a page's free space and its end that are in no tuple.
func gaps(pages []byte) (bytes int) {
	for ; len(pages) > 0; pages = pages[scanlab.PageSize:] {
		lower, upper := int(binary.LittleEndian.Uint16(pages[12:])), int(binary.LittleEndian.Uint16(pages[14:]))
		bytes += scanlab.PageSize - upper
		for at := 24; at < lower; at += 4 {
			bytes -= (int(binary.LittleEndian.Uint32(pages[at:])>>17) + 7) &^ 7
		}
	}
	return bytes
}

func TestCompactedPagesGiveTheSameAnswers(t *testing.T) {
	const rows = 3000
	for name, sql := range map[string]string{
		"accounts": "select count(*), sum(aid) from t where filler = ''",
		"text8":    "select count(a1) from t where a8 = 'XXX'",
		"wide":     "select sum(a) from t",
	} {
		for mode := range 4 {
			upward, prefetch := mode&1 != 0, mode&2 != 0
			t.Run(fmt.Sprintf("%s/upward=%v/prefetch=%v", name, upward, prefetch), func(t *testing.T) {
				spec, _ := scanlab.LookupSpec(name)
				pages := make([]byte, spec.Pages(rows)*scanlab.PageSize)
				query, err := scanlab.ParseQuery(spec.Schema(), sql)
				if _, buildErr := spec.Build(rows, pages); err != nil || buildErr != nil {
					t.Fatal(err, buildErr)
				}
				live := rows - compact.Delete(pages)
				want := scan(t, pages, query)
				if want.Tuples != live || live < rows*0.85 || live > rows*0.95 {
					t.Fatalf("a scan sees %d of %d live tuples", want.Tuples, live)
				}

				if judged := compact.Prune(pages, upward, prefetch); judged != rows || gaps(pages) == 0 {
					t.Errorf("pruning judged %d tuples and freed %d bytes", judged, gaps(pages))
				}
				if kept := compact.Defragment(pages, prefetch); kept != live || gaps(pages) != 0 {
					t.Errorf("defragmenting kept %d of %d tuples and left gaps of %d bytes", kept, live, gaps(pages))
				}
				if got := scan(t, pages, query); !reflect.DeepEqual(got, want) {
					t.Errorf("got %v, want %v", got.Answer, want.Answer)
				}
			})
		}
	}
}
