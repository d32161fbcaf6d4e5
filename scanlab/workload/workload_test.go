package workload

import (
	"strings"
	"testing"
)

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

func TestARecipeFindsItsEngine(t *testing.T) {
	type counting struct{ Rows int }
	Register(func(c counting) (Plan, error) { return Plan{Rows: c.Rows}, nil })
	if plan, err := New(counting{3}); err != nil || plan.Rows != 3 {
		t.Errorf("got %+v, %v", plan, err)
	}
	if _, err := New(Sorts{}); err == nil || !strings.Contains(err.Error(), "workloads.go") {
		t.Errorf("without an engine: got %v", err)
	}
}
