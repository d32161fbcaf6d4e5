// Package extsort is the sort of CREATE INDEX: it quicksorts as many index
// tuples as fit in memory, writes them to a file as a run, and at the end
// merges the runs. Writing a run may prefetch its tuples.
package extsort

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../engine
#include <stdlib.h>
#include "sort.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	_ "github.com/cacheprof/cacheprof/scanlab/internal/engine" // A change to its headers must rebuild this package.
)

// The space that a sort needs for each tuple.
const (
	// MemoryPerTuple is for those of one run.
	MemoryPerTuple = C.BYTES_PER_TUPLE
	// filePerTuple is for all of them, in the runs and again in the output.
	filePerTuple = 2 * C.RECORD_BYTES
)

// stepTuples makes a step take about a millisecond.
const stepTuples = 1 << 14

type phase int

const (
	loading phase = iota
	ordering
	writing
	merging
)

// A Sort is cut into short steps, so that its variants can take turns.
type Sort struct {
	c     *C.struct_sort
	file  *os.File
	steps []step
	done  int
}

type step struct {
	phase  phase
	tuples C.size_t
}

// New returns a sort of so many generated tuples. It writes to an empty file,
// and works in memory, which must be outside Go's heap.
func New(rows int, memory []byte, file *os.File) (*Sort, error) {
	// The merge shares the memory between the runs, and each needs a buffer.
	const leastPerRun = 1024
	runRows := len(memory) / MemoryPerTuple
	if rows < 1 || runRows < 1 || len(memory)/((rows-1)/runRows+1) < leastPerRun {
		return nil, fmt.Errorf("%d tuples can't be sorted with one merge in %d bytes", rows, len(memory))
	}
	s := &Sort{c: (*C.struct_sort)(C.malloc(C.sizeof_struct_sort)), file: file, steps: plan(rows, runRows)}
	runtime.AddCleanup(s, func(c *C.struct_sort) { C.free(unsafe.Pointer(c)) }, s.c)
	C.sort_init(s.c, C.int(file.Fd()), C.uint64_t(rows), C.uint64_t(runRows), (*C.uint8_t)(&memory[0]))
	return s, nil
}

// plan lists the steps: each run is loaded, ordered and written, and then all are merged.
func plan(rows, runRows int) (steps []step) {
	for first := 0; first < rows; first += runRows {
		count := min(runRows, rows-first)
		for _, phase := range []phase{loading, ordering, writing} {
			for done := 0; done < count; done += stepTuples {
				steps = append(steps, step{phase, C.size_t(min(done+stepTuples, count))})
			}
		}
	}
	for done := 0; done < rows; done += stepTuples {
		steps = append(steps, step{merging, stepTuples})
	}
	return steps
}

// Steps returns the number of steps in the whole sort.
func (s *Sort) Steps() int { return len(s.steps) }

// Step does the next step, and reports whether it wrote part of a run. Only
// in those does prefetch make a difference.
func (s *Sort) Step(prefetch bool) (wroteRun bool, err error) {
	next := s.steps[s.done]
	s.done++
	switch next.phase {
	case loading:
		C.sort_load(s.c, next.tuples)
	case ordering:
		C.sort_order(s.c, next.tuples)
	case writing:
		C.sort_write(s.c, next.tuples, C.bool(prefetch))
	case merging:
		C.sort_merge(s.c, next.tuples)
	}
	return next.phase == writing, s.fileError()
}

func (s *Sort) fileError() error {
	defer runtime.KeepAlive(s)
	if s.c.file.error != 0 {
		return fmt.Errorf("the sort's file: %w", syscall.Errno(s.c.file.error))
	}
	return nil
}

// Check reads the output back, and fails unless it is in order and has the checksum of the input.
func (s *Sort) Check() error {
	result := C.sort_check(s.c)
	if err := s.fileError(); err != nil {
		return err
	}
	return checkErrors[result]
}

var checkErrors = [...]error{
	C.WRONG_COUNT:    errors.New("the sort's output has the wrong number of tuples"),
	C.WRONG_ORDER:    errors.New("the sort's output is out of order"),
	C.WRONG_CHECKSUM: errors.New("the sort's output has another checksum than its input"),
}
