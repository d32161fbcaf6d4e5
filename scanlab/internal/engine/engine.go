// Package engine runs the scan variants, which are written in C, over heap pages.
// It also has the walks, which make the memory accesses of a scan without its work.
//
// The C code checks no bounds. Give it only pages that package heap built or
// checked against the same columns.
package engine

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer
#include <stdlib.h>
#include "timed.h"
*/
import "C"

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"unsafe"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// Options say how to scan. All but Variant may be zero.
type Options struct {
	Variant   string
	Distance  int    // in tuples; 0 is the variant's own
	Narrower  int    // makes tuned use the instruction set that is so many below WidestVectors
	Threshold uint64 // if not 0, loads are timed, and slow above this many ticks
	Skip      bool   // count the tuples without an aggregate node
	Between   []byte // read after each skipped tuple
}

// A Scan holds the totals of one query over the pages that it has been run on.
type Scan struct {
	c       *C.struct_scan
	sampler *C.struct_sampler // nil unless loads are timed
	query   sql.Query
	between []byte
	order   []int // for each of c's aggregates, its place in the query
}

// NewScan plans a query.
func NewScan(query sql.Query, options Options) (*Scan, error) {
	variant, err := workload.Lookup(variants, options.Variant)
	switch {
	case err != nil:
		return nil, fmt.Errorf("variant %w", err)
	case len(query.Aggregates) == 0:
		return nil, errors.New("the query is empty")
	case options.Skip && (len(query.Aggregates) > 1 || query.Aggregates[0].Column != sql.Star):
		return nil, errors.New("only a lone count(*) can skip its tuples")
	case options.Distance < 0 || options.Distance > MaxDistance:
		return nil, fmt.Errorf("a prefetch distance is 1 to %d tuples, not %d", MaxDistance, options.Distance)
	}
	s := &Scan{c: (*C.struct_scan)(C.malloc(C.sizeof_struct_scan)), query: query, between: options.Between}
	*s.c = C.struct_scan{
		variant:  variant.code,
		vectors:  uint32(WidestVectors() - options.Narrower),
		distance: C.int(cmp.Or(options.Distance, variant.distance)),
		skip:     C.bool(options.Skip),
	}
	runtime.AddCleanup(s, func(c *C.struct_scan) {
		memory := &c.memory
		C.context_reset(memory)
		C.free(unsafe.Pointer(c))
	}, s.c)

	s.setColumns(query.Columns)
	s.setFilter(query)
	s.setAggregates(query.Aggregates)
	if options.Threshold == 0 {
		C.scan_plan(s.c)
	} else {
		s.sampler = &C.struct_sampler{threshold: C.uint64_t(options.Threshold), random: C.uint64_t(rand.Uint64())}
		C.timed_scan_plan(s.c)
	}
	return s, nil
}

// Run adds the blocks from first up to end to the totals, in one call into C.
// Ranges may come in any order. A variant that looks ahead may prefetch past end.
func (s *Scan) Run(t *Table, first, end int) {
	if first < 0 || first > end || end > t.Blocks() {
		panic(fmt.Sprintf("scan of pages [%d:%d] in a table of %d", first, end, t.Blocks()))
	}
	if len(s.between) > 0 {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&s.between[0])
		s.c.between, s.c.between_bytes = (*C.uint8_t)(&s.between[0]), C.size_t(len(s.between))
		defer func() { s.c.between = nil }()
	}
	if s.sampler == nil {
		C.scan_pages(s.c, t.c, C.uint32_t(first), C.uint32_t(end))
	} else {
		C.timed_scan_pages(s.c, s.sampler, t.c, C.uint32_t(first), C.uint32_t(end))
	}
	runtime.KeepAlive(s)
}

// RunSource adds to the totals the pages that a page_source supplies. Table points to the C struct table that has it.
func (s *Scan) RunSource(table unsafe.Pointer) {
	C.scan_pages(s.c, *(*C.struct_table)(table), 0, 0)
	runtime.KeepAlive(s)
}

// Totals is what a scan has found.
type Totals struct {
	Aggregates []sql.Total // in the query's order
	Tuples     int64       // visible ones
	Undecided  int64       // tuples whose hint bits don't settle their visibility
	Toasted    int64       // compressed or out-of-line values that the filter met
	Streamed   uint64      // the sum of the words that stream read
}

// Totals returns what the runs so far found.
func (s *Scan) Totals() Totals {
	defer runtime.KeepAlive(s)
	totals := Totals{
		Aggregates: make([]sql.Total, len(s.order)),
		Tuples:     int64(s.c.tuples),
		Undecided:  int64(s.c.undecided),
		Toasted:    int64(s.c.toasted),
		Streamed:   uint64(s.c.streamed),
	}
	for i, aggregate := range unsafe.Slice(s.c.aggregates, len(s.order)) {
		// The sum is a signed integer of 128 bits.
		low, high := binary.LittleEndian.Uint64(aggregate.sum[:8]), binary.LittleEndian.Uint64(aggregate.sum[8:])
		sum := new(big.Int).Lsh(big.NewInt(int64(high)), 64)
		sum.Add(sum, new(big.Int).SetUint64(low))
		totals.Aggregates[s.order[i]] = sql.Total{Count: int64(aggregate.count), Sum: sum}
	}
	return totals
}

// Answer returns the answer so far. It fails if the filter met a value that only the server could read.
func (s *Scan) Answer() (sql.Answer, error) {
	totals := s.Totals()
	if column := s.query.Filter.Column; totals.Toasted > 0 {
		return nil, fmt.Errorf("%s has compressed or out-of-line (TOAST) values, which = can't compare; "+
			"count and IS NULL work on them",
			s.query.Columns[column].Label(column))
	}
	return s.query.Answer(totals.Aggregates), nil
}
