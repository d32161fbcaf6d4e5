package scanlab

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var studyQueries = []struct{ table, name, sql string }{
	{"large", "not-null", "select count(*) from large where c is not null"},
	{"large", "sums", "select sum(a), sum(b), sum(c) from large"},
	{"large", "sum-c", "select sum(c) from large"},
	{"t", "filter", "select count(*) from t where a = 0"},
	{"t", "count", "select count(*) from t"},
	{"t2", "first", "select count(*) from t2 where a = 0"},
	{"t2", "last", "select count(*) from t2 where a16 = 0"},
	{"text8", "first", "select count(*) from text8 where a1 = 'ZZZ'"},
	{"text8", "last", "select count(*) from text8 where a8 = 'ZZZ'"},
	{"accounts", "count", "select count(*) from accounts"},
	{"accounts", "sums", "select sum(aid), sum(bid), sum(abalance) from accounts"},
	{"accounts", "filler", "select count(*) from accounts where filler = ''"},
	{"wide", "count", "select count(*) from wide"},
}

const benchmarkPages = 256 << 20 / PageSize

func hugePages(t testing.TB, pages int) []byte {
	memory := must(unix.Mmap(-1, 0, pages*PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))(t)
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // small pages will do
	return memory
}

// BenchmarkVariants reports each variant's time per tuple, and tuned's as a multiple of
// stream's. The variants take turns every 2 MiB, so that a drifting host slows all alike.
func BenchmarkVariants(b *testing.B) {
	const slice = 256
	memory := hugePages(b, benchmarkPages)
	variants := []Variant{Baseline, Reorder, Lookahead, Tuned, Stream}
	for _, study := range studyQueries {
		b.Run(study.table+"/"+study.name, func(b *testing.B) {
			spec := must(LookupSpec(study.table))(b)
			table := must(spec.Build(spec.Rows(benchmarkPages), memory))(b)
			query := must(ParseQuery(spec.Schema(), study.sql))(b)
			var scans []*Scan
			for _, variant := range variants {
				scans = append(scans, must(NewScan(table, query, variant, Options{}))(b))
			}
			spent := map[Variant]float64{}
			for b.Loop() {
				for pass := range variants {
					for first := 0; first < benchmarkPages; first += slice {
						i := (pass + first/slice) % len(variants)
						start := time.Now()
						scans[i].Run(first, first+slice)
						spent[variants[i]] += float64(time.Since(start))
					}
				}
			}
			for variant, ns := range spent {
				b.ReportMetric(ns/float64(b.N)/float64(table.Tuples()), string(variant)+"-ns/tuple")
			}
			b.ReportMetric(spent[Tuned]/spent[Stream], "tuned/stream")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func BenchmarkBuild(b *testing.B) {
	memory := hugePages(b, benchmarkPages)
	clear(memory)
	for _, spec := range recipes {
		b.Run(spec.Name, func(b *testing.B) {
			rows := spec.Rows(benchmarkPages)
			for b.Loop() {
				must(spec.Build(rows, memory))(b)
			}
		})
	}
}
