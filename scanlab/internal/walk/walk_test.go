package walk

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/workload"
)

func mustNew(t *testing.T, p workload.Walk) *Walk {
	t.Helper()
	w, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestEveryOrderReadsTheSameWords(t *testing.T) {
	memory := make([]byte, 2*StretchBytes)
	Fill(memory)
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		p := workload.Walk{Stride: 32 + random.IntN(4000), Spread: random.Float64(), Lines: 1 + random.IntN(4), Distance: random.IntN(3) * 16}
		forward := mustNew(t, p)
		for _, p.Order = range []workload.Order{workload.Forward, workload.Backward, workload.Shuffled} {
			w := mustNew(t, p)
			if err := w.Run(memory[StretchBytes:]); err != nil || w.sum != forward.sum || w.Tuples() != forward.Tuples() {
				t.Errorf("%+v: %v", p, err)
			}
			if slices.IsSorted(w.offsets) != (p.Order == workload.Forward) {
				t.Errorf("%+v is in the wrong order", p)
			}
		}
	}
}

func TestBackwardFallsWithinRisingPages(t *testing.T) {
	got := mustNew(t, workload.Walk{Order: workload.Backward, Stride: 4096, Lines: 1}).offsets[:4]
	if want := []uint32{4096, 0, 12288, 8192}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSpreadKeepsTheMeanStride(t *testing.T) {
	w := mustNew(t, workload.Walk{Stride: 64, Spread: 0.5, Lines: 1})
	var strides []uint32
	for i := range 100 {
		strides = append(strides, w.offsets[i+1]-w.offsets[i])
	}
	if mean := StretchBytes / w.Tuples(); mean < 63 || mean > 64 || slices.Min(strides) != 32 || slices.Max(strides) != 96 {
		t.Errorf("the mean stride is %d, of %v", mean, strides)
	}
}

func TestWrongWordsAreNoticed(t *testing.T) {
	if err := mustNew(t, workload.Walk{Stride: 64, Lines: 1}).Run(make([]byte, StretchBytes)); err == nil {
		t.Error("a walk over zeros passed its check")
	}
}
