package engine

// #include "scan.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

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

// setAggregates gives C the aggregates in the order of their columns, and keeps their places in s.order.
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
