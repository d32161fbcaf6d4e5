package lab

import (
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

func TestDefaultDataExceedsTheCache(t *testing.T) {
	for cacheMiB, want := range map[int64]int64{0: 256, 8: 128, 48: 192, 96: 256, 260: 650, 1152: 2048} {
		if got := (Input{CacheBytes: cacheMiB << 20}).dataBytes() >> 20; got != want {
			t.Errorf("for a cache of %d MiB: got %d MiB, want %d", cacheMiB, got, want)
		}
	}
}

func TestEveryStudyExceedsTheCacheByDefault(t *testing.T) {
	for _, cacheMiB := range []int64{36, 105, 504} {
		runs, err := prepare("all", Options{Input: Input{CacheBytes: cacheMiB << 20}})
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range runs {
			for _, trial := range r.chosen {
				if warning := r.cacheWarning(trial); warning != "" {
					t.Error(warning)
				}
			}
		}
	}
}

func TestDefaultDataThatFitsTheCacheGetsNoVerdict(t *testing.T) {
	for rows, want := range map[int]results.Verdict{0: results.Unmeasurable, 1000: results.Holds} {
		runs, err := prepare("numa", Options{Input: Input{Rows: rows, CacheBytes: 1152 << 20}})
		if err != nil {
			t.Fatal(err)
		}
		run := &results.Run{Studies: []results.Study{{ID: "numa"}}}
		runs[0].conclude(run, publishedRows(results.Kernel))
		if got := run.Claims[0]; got.Verdict != want {
			t.Errorf("with %d rows: got %+v, want %s", rows, got, want)
		}
	}
}
