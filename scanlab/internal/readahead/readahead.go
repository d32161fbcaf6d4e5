// Package readahead counts the rows of table wide in a file, through a buffer
// pool, with readers that differ in how they look ahead.
package readahead

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../engine
#include "reader.h"
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// readers are the ways to get a scan's pages from the pool.
var readers = map[string]uint32{
	"block":                C.BLOCK,           // asks for each block when the scan needs it, and reads it alone
	"stream":               C.STREAM,          // pins blocks ahead, and reads neighbours that miss in one call
	"stream+fast":          C.STREAM_FAST,     // bypasses the stream's queue while every block hits
	"stream+prefetch":      C.STREAM_PREFETCH, // has the CPU prefetch the header of the stream's next page
	"stream+fast+prefetch": C.STREAM_FAST_PREFETCH,
}

// A Table is a file of one row a page, and a pool with room for all of it.
type Table struct {
	file   *os.File
	blocks int
	pool   *C.struct_pool
}

// Bytes returns the memory that the pool for so many rows needs.
func Bytes(rows int) int64 { return int64(buffers(rows)) * C.BYTES_PER_BUFFER }

func buffers(rows int) int { return max(rows, C.RING_BUFFERS) }

// Build writes table wide to an empty file, and sets up its pool in memory, which
// must be Bytes of its rows long, aligned to a page and outside Go's heap.
func Build(file *os.File, wide *workload.Source, memory []byte) (*Table, error) {
	rows := wide.Rows
	memory = memory[:Bytes(rows)]
	if _, err := wide.Fill(memory); err != nil {
		return nil, err
	}
	if err := writeOut(file, memory[:wide.Bytes()]); err != nil {
		return nil, err
	}
	// A scan that failed to read its pages must not find them here.
	clear(memory)

	t := &Table{file, rows, new(C.struct_pool)}
	C.pool_init(t.pool, (*C.uint8_t)(&memory[0]), C.uint32_t(buffers(rows)), C.int(file.Fd()))
	return t, nil
}

// Prepare puts every page into a cache, and checks that it is there.
func (t *Table) Prepare(state experiment.Cache) error {
	t.pool.use_ring = state != experiment.Hot
	if state == experiment.Hot {
		scan, err := t.NewScan("stream")
		if err != nil {
			return err
		}
		return scan.Run(0, t.blocks)
	}
	C.pool_empty(t.pool)
	if state == experiment.Cold {
		return evict(t.file)
	}
	return prewarm(t.file)
}

// A Scan is one count(*) by one reader.
type Scan struct {
	table  *Table
	reader *C.struct_reader
	engine *engine.Scan
}

// NewScan returns a scan that has seen no rows.
func (t *Table) NewScan(reader string) (*Scan, error) {
	code, err := workload.Lookup(readers, reader)
	if err != nil {
		return nil, err
	}
	s := &Scan{table: t, reader: new(C.struct_reader)}
	C.reader_init(s.reader, code)
	countAll := sql.Query{Aggregates: []sql.Aggregate{{Column: sql.Star}}}
	s.engine, err = engine.NewScan(countAll, engine.Options{Variant: "baseline"})
	return s, err
}

// Run counts the rows in the blocks from first up to end. After an error, the table is of no more use.
func (s *Scan) Run(first, end int) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(s.table.pool)
	pinner.Pin(s.reader)

	// The distance carries over, so that a scan in slices ramps up once, as a whole scan does.
	s.reader.pool = s.table.pool
	s.reader.next, s.reader.end = C.uint32_t(first), C.uint32_t(end)
	pages := s.table.pool.table
	pages.source = &s.reader.source
	s.engine.RunSource(unsafe.Pointer(&pages))
	if errno := s.reader.stats.error; errno != 0 {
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
	stats := s.reader.stats
	return Totals{s.engine.Totals().Aggregates[0].Count, int64(stats.hits), int64(stats.misses), int64(stats.reads)}
}
