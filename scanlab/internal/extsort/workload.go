package extsort

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A Recipe is an external sort of index tuples.
type Recipe struct {
	Rows int
	// RunRows is how many the sort has memory for, up to MaxMemory.
	RunRows int
	Scratch workload.Scratch
	Arms    []Arm
}

// An Arm may prefetch the tuples as it writes a run.
type Arm struct{ Prefetch bool }

// MaxMemory is that of the published sorts.
const MaxMemory = 1 << 30

// WriteTime is the metric for the time that went on writing runs.
const WriteTime = "write-time"

// Plan makes a pass one sort, whose steps the arms take in turn.
func (recipe Recipe) Plan() (workload.Plan, error) {
	bytes := min(max(int64(recipe.RunRows)*MemoryPerTuple, 64<<10), MaxMemory)
	return workload.Plan{
		Note: fmt.Sprintf("Each sort has %s of memory.", humanize.IBytes(uint64(bytes))),
		Rows: recipe.Rows, Bytes: bytes, DiskBytes: int64(recipe.Rows) * filePerTuple,
		Build: func(memory []byte) (workload.Workload, error) {
			clear(memory) // Takes the page faults now.
			s := &sorts{Recipe: recipe, memory: memory}
			if err := s.restart(); err != nil {
				return workload.Workload{}, err
			}
			return workload.Workload{Slices: s.sort.Steps(), Restore: s.restart, Start: s.start, SkipWarmUp: true}, nil
		},
	}, nil
}

// sorts is the state of the work: the sort of the current pass, and its file.
type sorts struct {
	Recipe
	memory    []byte
	file      *os.File
	sort      *Sort
	unchecked bool // the sort has run, and its output is yet to be checked
}

// restart checks the last sort, and begins another in a new file.
func (s *sorts) restart() (err error) {
	if err := s.check(); err != nil {
		return err
	}
	s.file.Close()
	if s.file, err = s.Scratch.File(); err == nil {
		s.sort, err = New(s.Rows, s.memory, s.file)
	}
	return err
}

func (s *sorts) check() error {
	if !s.unchecked {
		return nil
	}
	s.unchecked = false
	return s.sort.Check()
}

func (s *sorts) start(arm int) (workload.Job, error) {
	var writing time.Duration
	return workload.Job{
		Run: func(int) error {
			s.unchecked = true
			start := time.Now()
			wroteRun, err := s.sort.Step(s.Arms[arm].Prefetch)
			if wroteRun {
				writing += time.Since(start)
			}
			return err
		},
		Finish: func() (workload.Outcome, error) {
			return workload.Outcome{Tuples: int64(s.Rows), Times: map[string]time.Duration{WriteTime: writing}}, s.check()
		},
	}, nil
}
