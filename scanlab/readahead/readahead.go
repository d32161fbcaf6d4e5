// Package readahead counts the rows of table wide in a file, through a buffer
// pool, with readers that differ in how they look ahead.
package readahead

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../internal/engine
#include "reader.h"
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// A Reader is a way to get a scan's pages from the pool.
type Reader int

// The readers.
const (
	// Block asks for each block when the scan needs it, and reads it alone.
	Block Reader = C.BLOCK
	// Stream pins blocks ahead, further the more of them miss, and reads neighbours in one call.
	Stream Reader = C.STREAM
	// StreamFast bypasses the stream's queue while every block hits.
	StreamFast Reader = C.STREAM_FAST
	// StreamPrefetch has the CPU prefetch the header of the stream's next page.
	StreamPrefetch Reader = C.STREAM_PREFETCH
	// StreamFastPrefetch does both.
	StreamFastPrefetch Reader = C.STREAM_FAST_PREFETCH
)

// A State is where a scan finds its pages.
type State string

// The states.
const (
	Cold State = "cold" // on the disk
	Warm State = "warm" // in the kernel's page cache
	Hot  State = "hot"  // in the pool
)

// A Table is a file of one row a page, and a pool with room for all of it.
type Table struct {
	file   *os.File
	blocks int
	pool   *C.struct_pool
}

// Bytes returns the memory that the pool for so many rows needs.
func Bytes(rows int) int64 { return int64(buffers(rows)) * C.BYTES_PER_BUFFER }

func buffers(rows int) int { return max(rows, C.RING_BUFFERS) }

// Build writes a table to an empty file, and sets up its pool in memory, which
// must be Bytes(rows) long, aligned to a page and outside Go's heap. There must
// be at least one row.
func Build(file *os.File, rows int, memory []byte) (*Table, error) {
	memory = memory[:Bytes(rows)]
	spec, err := scanlab.LookupSpec("wide")
	if err != nil {
		return nil, err
	}
	if _, err := spec.Build(rows, memory); err != nil {
		return nil, err
	}
	if err := writeOut(file, memory[:rows*scanlab.PageSize]); err != nil {
		return nil, err
	}
	// A scan that failed to read its pages must not find them here.
	clear(memory)

	t := &Table{file, rows, new(C.struct_pool)}
	C.pool_init(t.pool, (*C.uint8_t)(&memory[0]), C.uint32_t(buffers(rows)), C.int(file.Fd()))
	return t, nil
}

// Prepare puts every page into a state, and checks that it is there.
func (t *Table) Prepare(state State) error {
	t.pool.use_ring = state != Hot
	if state == Hot {
		return t.NewScan(Stream).Run(0, t.blocks)
	}
	C.pool_empty(t.pool)
	if state == Cold {
		return evict(t.file)
	}
	return cache(t.file)
}

// A Scan is one count(*) by one reader.
type Scan struct {
	table  *Table
	reader *C.struct_reader
	engine *engine.Scan
}

// NewScan returns a scan that has seen no rows.
func (t *Table) NewScan(reader Reader) *Scan {
	count := sql.Query{Aggregates: []sql.Aggregate{{Column: sql.Star}}}
	s := &Scan{t, new(C.struct_reader), engine.NewScan(count, engine.Options{Variant: engine.Baseline})}
	C.reader_init(s.reader, uint32(reader))
	return s
}

// Run counts the rows in the blocks from first up to end. After an error, the table is of no more use.
func (s *Scan) Run(first, end int) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(s.table.pool)
	pinner.Pin(s.reader)

	// The distance carries over, so that a scan in slices ramps up once, as a whole scan does.
	s.reader.pool, s.reader.next, s.reader.end = s.table.pool, C.uint32_t(first), C.uint32_t(end)
	table := s.table.pool.table
	table.source = &s.reader.source
	s.engine.RunSource(unsafe.Pointer(&table))
	if errno := s.reader.traffic.error; errno != 0 {
		return fmt.Errorf("reading the table: %w", syscall.Errno(errno))
	}
	return nil
}

// Totals is what a scan has done.
type Totals struct {
	// Rows is the answer.
	Rows int64
	// Hits and Misses count the blocks that were in the pool, and that were not.
	Hits, Misses int64
	// Reads counts system calls.
	Reads int64
}

// Totals returns what the runs so far add up to.
func (s *Scan) Totals() Totals {
	traffic := s.reader.traffic
	return Totals{s.engine.Totals().Aggregates[0].Count, int64(traffic.hits), int64(traffic.misses), int64(traffic.reads)}
}
