// Package engine runs the scan variants, which are written in C, over heap pages.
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
	"slices"
	"unsafe"

	"github.com/cacheprof/cacheprof/internal/workload"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// Options say how to scan. All but Variant may be zero.
type Options struct {
	Variant   string
	Distance  int    // in tuples; 0 is the variant's own
	Narrower  int    // how many instruction sets below this CPU's best tuned is to use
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
	case options.Distance < 0 || options.Distance > maxDistance:
		return nil, fmt.Errorf("a prefetch distance is 1 to %d tuples, not %d", maxDistance, options.Distance)
	}
	s := &Scan{c: (*C.struct_scan)(C.malloc(C.sizeof_struct_scan)), query: query, between: options.Between}
	*s.c = C.struct_scan{
		variant:  variant.code,
		vectors:  uint32(widestVectors() - options.Narrower),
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

// alloc returns C memory that lasts as long as the scan.
func alloc[T any](s *Scan, n int) []T {
	var zero T
	memory := &s.c.memory
	return unsafe.Slice((*T)(C.context_alloc(memory, C.size_t(n)*C.size_t(unsafe.Sizeof(zero)))), n)
}

// store returns a value as a tuple would hold it in a column of that length.
func (s *Scan) store(value sql.Value, length int) *C.uint8_t {
	stored := binary.LittleEndian.AppendUint64(nil, uint64(value.Int))
	if length == sql.Varlena {
		stored = append(binary.LittleEndian.AppendUint32(nil, uint32(4+len(value.Text))<<2), value.Text...)
	}
	memory := alloc[byte](s, len(stored))
	copy(memory, stored)
	return (*C.uint8_t)(&memory[0])
}

func (s *Scan) setColumns(columns []sql.Column) {
	out := alloc[C.struct_column](s, len(columns))
	for i, column := range columns {
		out[i] = C.struct_column{length: C.int16_t(column.Length), align: C.uint8_t(column.Align)}
		if column.Missing != nil {
			out[i].missing = s.store(*column.Missing, column.Length)
		}
	}
	s.c.columns, s.c.column_count = unsafe.SliceData(out), C.int(len(out))
}

func (s *Scan) setFilter(query sql.Query) {
	filter := query.Filter
	kind := map[sql.Test]uint32{
		sql.Always:    C.FILTER_NONE,
		sql.Never:     C.FILTER_FALSE,
		sql.IsNull:    C.FILTER_IS_NULL,
		sql.IsNotNull: C.FILTER_IS_NOT_NULL,
	}[filter.Test]
	if filter.Test == sql.Equals {
		kind = map[sql.Kind]uint32{
			sql.Integer:    C.FILTER_INTEGER,
			sql.Text:       C.FILTER_TEXT,
			sql.PaddedText: C.FILTER_PADDED_TEXT,
		}[query.Columns[filter.Column].Kind]
	}
	s.c.filter = C.struct_filter{
		kind:        kind,
		column:      C.int(filter.Column),
		integer:     C.int64_t(filter.Literal.Int),
		text:        s.store(filter.Literal, sql.Varlena),
		text_length: C.size_t(len(filter.Literal.Text)),
	}
}

func (s *Scan) setAggregates(aggregates []sql.Aggregate) {
	for i := range aggregates {
		s.order = append(s.order, i)
	}
	slices.SortStableFunc(s.order, func(a, b int) int {
		return cmp.Compare(aggregates[a].Column, aggregates[b].Column)
	})
	out := alloc[C.struct_aggregate](s, len(aggregates))
	for i, place := range s.order {
		switch aggregate := aggregates[place]; {
		case aggregate.Sum:
			out[i].kind = C.SUM_VALUES
		case aggregate.Column != sql.Star:
			out[i].kind = C.COUNT_VALUES
		}
		out[i].column = C.int(aggregates[place].Column)
	}
	s.c.aggregates, s.c.aggregate_count = &out[0], C.int(len(out))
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

// RunSource adds the pages of a C struct table that has a source to the totals.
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
}

// Totals returns what the runs so far found.
func (s *Scan) Totals() Totals {
	defer runtime.KeepAlive(s)
	totals := Totals{make([]sql.Total, len(s.order)), int64(s.c.tuples), int64(s.c.undecided), int64(s.c.toasted)}
	for i, aggregate := range unsafe.Slice(s.c.aggregates, len(s.order)) {
		sum := big.NewInt(int64(binary.LittleEndian.Uint64(aggregate.sum[8:])))
		sum.Lsh(sum, 64).Add(sum, new(big.Int).SetUint64(binary.LittleEndian.Uint64(aggregate.sum[:8])))
		totals.Aggregates[s.order[i]] = sql.Total{Count: int64(aggregate.count), Sum: sum}
	}
	return totals
}

// Answer returns the answer so far. It fails if the filter met a value that only the server could read.
func (s *Scan) Answer() (sql.Answer, error) {
	totals := s.Totals()
	if column := s.query.Filter.Column; totals.Toasted > 0 {
		return nil, fmt.Errorf("%s has compressed or out-of-line (TOAST) values, which = can't compare; count and IS NULL work on them",
			s.query.Columns[column].Label(column))
	}
	return s.query.Answer(totals.Aggregates), nil
}
