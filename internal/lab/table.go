package lab

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab"
)

// A table is heap pages that a worker can build or load.
type table struct {
	name, size string
	schema     scanlab.Schema
	pages      int
	fill       func(memory []byte) (*scanlab.Table, error)
	// answer is what a query must give. It is nil for the user's own relation.
	answer func(scanlab.Query) scanlab.Answer
}

func (t *table) bytes() int64 { return int64(t.pages) * scanlab.PageSize }

// builtTable is one of the studies' tables, at the size that the user chose.
func builtTable(spec scanlab.Spec, in Input) *table {
	count := cmp.Or(in.Rows, spec.Rows(int(in.dataBytes()/scanlab.PageSize)))
	t := &table{
		name: spec.Name, schema: spec.Schema(), pages: spec.Pages(count),
		fill:   func(memory []byte) (*scanlab.Table, error) { return spec.Build(count, memory) },
		answer: func(query scanlab.Query) scanlab.Answer { return spec.Answer(query, count) },
	}
	state := "not all-visible"
	if spec.Frozen {
		state = "frozen"
	}
	t.size = fmt.Sprintf("%s rows in %s, %s", humanize.Comma(int64(count)), humanize.IBytes(uint64(t.bytes())), state)
	return t
}

// spec returns the recipe of a table that a study names.
func spec(name string) scanlab.Spec {
	s, err := scanlab.LookupSpec(name)
	if err != nil {
		panic(err)
	}
	return s
}

// heapTable is the user's own relation.
func heapTable(h Heap) (*table, error) {
	schema, err := h.Schema()
	if err != nil {
		return nil, err
	}
	relation, err := scanlab.OpenRelation(h.Path)
	if err != nil {
		return nil, err
	}
	if relation.Pages() == 0 {
		return nil, fmt.Errorf("%s is empty, so there is nothing to time; if the table is not, run CHECKPOINT first", h.Path)
	}
	t := &table{
		name: filepath.Base(h.Path), schema: schema, pages: relation.Pages(),
		fill: func(memory []byte) (*scanlab.Table, error) { return relation.Load(schema, memory) },
	}
	t.size = fmt.Sprintf("%s from %s", humanize.IBytes(uint64(t.bytes())), h.Path)
	return t, nil
}
