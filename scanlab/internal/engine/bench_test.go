package engine_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
	"github.com/cacheprof/cacheprof/test/testbed"
)

const benchmarkBytes = 256 << 20

// BenchmarkVariants reports each variant's time per tuple, and tuned's as a multiple of stream's.
func BenchmarkVariants(b *testing.B) {
	memory := testbed.Memory(b, benchmarkBytes)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // small pages will do
	for _, study := range studyQueries {
		b.Run(study.table+"/"+study.name, func(b *testing.B) {
			timeVariants(b, memory, workload.Table{Name: study.table, Bytes: benchmarkBytes}, study.sql)
		})
	}
	b.Run("random-nulls", func(b *testing.B) {
		table := randomNulls(b)
		for _, study := range studyQueries[:3] {
			b.Run(study.name, func(b *testing.B) { timeVariants(b, memory, table, study.sql) })
		}
	})
}

// timeVariants has the variants take turns at the slices, so that a drifting host slows all alike.
func timeVariants(b *testing.B, memory []byte, table workload.Table, query string) {
	variants := []string{"baseline", "tuned", "stream"}
	_, w, jobs := start(b, memory, table, query, variants...)
	spent := map[string]float64{}
	for b.Loop() {
		for pass := range variants {
			for slice := range w.Slices {
				i := (pass + slice) % len(variants)
				began := time.Now()
				_ = jobs[i].Run(slice) // a scan fails only as it finishes
				spent[variants[i]] += float64(time.Since(began))
			}
		}
	}
	streamed, _ := jobs[2].Finish() // stream has nothing to check
	for variant, ns := range spent {
		b.ReportMetric(ns/float64(b.N)/float64(streamed.Tuples), variant+"-ns/tuple")
	}
	b.ReportMetric(spent["tuned"]/spent["stream"], "tuned/stream")
	b.ReportMetric(0, "ns/op")
}

// randomNulls writes a table like large, in which c is NULL in a random 30% of the rows.
func randomNulls(b *testing.B) workload.Table {
	table := workload.Table{Path: filepath.Join(b.TempDir(), "large"), Columns: "a int8, b int8, c int8"}
	columns, err := sql.ParseColumns(table.Columns)
	if err != nil {
		b.Fatal(err)
	}
	header := heap.Header{Xmin: 3, Infomask: heap.XminCommitted | heap.XmaxInvalid}
	var pages []byte
	for range 1024 {
		page := heap.NewPage(false)
		for page.Add(heap.Form(header, columns, []sql.Value{{Int: 1}, {Int: 2}, {Int: 3, Null: rand.IntN(10) < 3}}), 0) {
		}
		pages = append(pages, page...)
	}
	if err := os.WriteFile(table.Path, slices.Repeat(pages, benchmarkBytes/len(pages)), 0o600); err != nil {
		b.Fatal(err)
	}
	return table
}
