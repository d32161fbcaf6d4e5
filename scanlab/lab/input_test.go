package lab

import "testing"

func TestDefaultDataExceedsTheCache(t *testing.T) {
	for cacheMiB, want := range map[int64]int64{0: 256, 8: 128, 48: 192, 96: 256, 260: 650, 1152: 2048} {
		if got := (Input{CacheBytes: cacheMiB << 20}).dataBytes() >> 20; got != want {
			t.Errorf("for a cache of %d MiB: got %d MiB, want %d", cacheMiB, got, want)
		}
	}
}
