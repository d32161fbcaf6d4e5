package compact

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// rows returns the data of the visible tuples, from pages that are checked as strictly as a stranger's.
func rows(t *testing.T, source *workload.Source, pages []byte) (all []string) {
	t.Helper()
	checker := heap.NewChecker(source.Columns)
	checker.Visit = func(stored [][]byte) { all = append(all, string(slices.Concat(stored...))) }
	for block := range source.Pages {
		if err := checker.Check(pages[block*heap.PageSize:][:heap.PageSize], block); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

// gaps counts the bytes between a page's free space and its end that are in no tuple.
func gaps(pages []byte) (bytes int) {
	for page := range slices.Chunk(pages, heap.PageSize) {
		lower, upper := int(binary.LittleEndian.Uint16(page[12:])), int(binary.LittleEndian.Uint16(page[14:]))
		bytes += heap.PageSize - upper
		for at := 24; at < lower; at += 4 {
			bytes -= (int(binary.LittleEndian.Uint32(page[at:])>>17) + 7) &^ 7
		}
	}
	return bytes
}

func TestCompactedPagesHoldTheSameRows(t *testing.T) {
	const count = 1000
	for _, name := range []string{"accounts", "text8", "wide"} {
		source, err := workload.Table{Name: name, Rows: count}.Open()
		if err != nil {
			t.Fatal(err)
		}
		pages := make([]byte, source.Bytes())
		for mode := range 4 {
			upward, prefetch := mode&1 != 0, mode&2 != 0
			t.Run(fmt.Sprintf("%s/upward=%v/prefetch=%v", name, upward, prefetch), func(t *testing.T) {
				if _, err := source.Fill(pages); err != nil {
					t.Fatal(err)
				}
				live := count - Delete(pages)
				want := rows(t, source, pages)
				if int64(len(want)) != live || live < count*0.85 || live > count*0.95 {
					t.Fatalf("a scan sees %d of %d live tuples", len(want), live)
				}

				if judged := Prune(pages, upward, prefetch); judged != count || gaps(pages) == 0 {
					t.Errorf("pruning judged %d tuples and freed %d bytes", judged, gaps(pages))
				}
				if kept := Defragment(pages, prefetch); kept != live || gaps(pages) != 0 {
					t.Errorf("defragmenting kept %d of %d tuples and left gaps of %d bytes", kept, live, gaps(pages))
				}
				if !slices.Equal(rows(t, source, pages), want) {
					t.Error("the rows changed")
				}
			})
		}
	}
}
