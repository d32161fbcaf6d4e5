package workload

import "testing"

func TestACutCoversEveryPageOnce(t *testing.T) {
	for pages := 1; pages < 40; pages++ {
		cut, next := NewCut(pages, 7), 0
		for slice := range cut.Slices {
			first, end := cut.Range(cut.Slices + slice)
			if first != next || end <= first || end-first > 7 {
				t.Fatalf("%+v: slice %d is pages %d to %d", cut, slice, first, end)
			}
			next = end
		}
		if next != pages {
			t.Errorf("%+v ends at page %d", cut, next)
		}
	}
}
