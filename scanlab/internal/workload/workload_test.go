package workload

import "testing"

func TestSlicesCoverEveryPageOnce(t *testing.T) {
	for pages := 1; pages < 40; pages++ {
		slicing, next := NewSlicing(pages, 7), 0
		for slice := range slicing.Slices {
			first, end := slicing.Range(slicing.Slices + slice)
			if first != next || end <= first || end-first > 7 {
				t.Fatalf("%+v: slice %d is pages %d to %d", slicing, slice, first, end)
			}
			next = end
		}
		if next != pages {
			t.Errorf("%+v ends at page %d", slicing, next)
		}
	}
}
