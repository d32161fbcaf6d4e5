package scans

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/internal/testbed"
	"github.com/cacheprof/cacheprof/internal/workload"
)

// BenchmarkVariants reports each variant's time per tuple, and tuned's as a multiple of
// stream's. The variants take turns at the slices, so that a drifting host slows all alike.
func BenchmarkVariants(b *testing.B) {
	const bytes = 256 << 20
	memory := testbed.Memory(b, bytes)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // small pages will do
	variants := []string{"baseline", "reorder", "lookahead", "tuned", "stream"}
	for _, study := range studyQueries {
		b.Run(study.table+"/"+study.name, func(b *testing.B) {
			plan, w, jobs := start(b, memory, workload.Table{Name: study.table, Bytes: bytes}, study.sql, variants...)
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
			for variant, ns := range spent {
				b.ReportMetric(ns/float64(b.N)/float64(plan.Rows), variant+"-ns/tuple")
			}
			b.ReportMetric(spent["tuned"]/spent["stream"], "tuned/stream")
			b.ReportMetric(0, "ns/op")
		})
	}
}
