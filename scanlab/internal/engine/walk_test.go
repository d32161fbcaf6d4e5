package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

func offsetsOf(t *testing.T, w engine.Walk) []uint32 {
	t.Helper()
	offsets, err := w.Offsets()
	if err != nil {
		t.Fatal(err)
	}
	return offsets
}

func startWalk(t *testing.T, w engine.Walk, memory []byte) (job workload.Job) {
	t.Helper()
	var built workload.Workload
	plan, err := engine.Walks{Arms: []engine.Walk{w}}.Plan()
	if err == nil {
		built, err = plan.Build(memory)
	}
	if err == nil {
		job, err = built.Start(0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestEveryOrderReadsTheSameWords(t *testing.T) {
	memory := make([]byte, 2*engine.WalkBytes)
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		w := engine.Walk{Stride: 32 + random.IntN(4000), Spread: random.Float64(), Lines: 1 + random.IntN(4), Distance: random.IntN(3) * 16}
		forward := offsetsOf(t, w)
		for _, w.Order = range []engine.Order{engine.Forward, engine.Backward, engine.Shuffled} {
			offsets := offsetsOf(t, w)
			if err := startWalk(t, w, memory).Run(0); err != nil || !slices.Equal(slices.Sorted(slices.Values(offsets)), forward) {
				t.Errorf("%+v: %v", w, err)
			}
			if slices.IsSorted(offsets) != (w.Order == engine.Forward) {
				t.Errorf("%+v is in the wrong order", w)
			}
		}
	}
}

func TestBackwardFallsWithinRisingPages(t *testing.T) {
	got := offsetsOf(t, engine.Walk{Order: engine.Backward, Stride: 4096, Lines: 1})[:4]
	if want := []uint32{4096, 0, 12288, 8192}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSpreadKeepsTheMeanStride(t *testing.T) {
	offsets := offsetsOf(t, engine.Walk{Stride: 64, Spread: 0.5, Lines: 1})
	var strides []uint32
	for i := range 100 {
		strides = append(strides, offsets[i+1]-offsets[i])
	}
	if mean := engine.WalkBytes / len(offsets); mean < 63 || mean > 64 || slices.Min(strides) != 32 || slices.Max(strides) != 96 {
		t.Errorf("the mean stride is %d, of %v", mean, strides)
	}
}

func TestWrongWordsAreNoticed(t *testing.T) {
	memory := make([]byte, engine.WalkBytes)
	job := startWalk(t, engine.Walk{Stride: 64, Lines: 1}, memory)
	clear(memory)
	if err := job.Run(0); err == nil {
		t.Error("a walk over zeros passed its check")
	}
}
