package scanlab

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// A Spec is the recipe for one of the studies' tables. The same recipe and
// number of rows always give the same bytes.
type Spec struct {
	Name string
	// Frozen makes the pages all-visible, so that a scan checks no tuple's visibility.
	// Otherwise the table is as after a first read: hint bits set, never vacuumed.
	Frozen bool

	ddl      string
	reserved int                            // bytes of each page that the fillfactor keeps free
	ragged   bool                           // whether rows differ in size
	fill     func(row []sql.Value, n int64) // sets the values of row n, counted from 1
}

var (
	exes    = strings.Repeat("X", 900)
	filler  = strings.Repeat(" ", 84)
	recipes = []Spec{
		{Name: "large", ddl: "a int8 not null, b int8 not null, c int8", fill: func(row []sql.Value, n int64) {
			row[0].Int, row[2].Null = n, true
		}},
		{Name: "t", Frozen: true, ddl: "a int4", fill: fillSerial},
		{Name: "t2", Frozen: true, ddl: "a int4, " + numberedColumns(2, 16, "int4"), fill: fillSerial},
		{Name: "text8", Frozen: true, ddl: numberedColumns(1, 8, "text"), ragged: true, fill: fillTexts},
		{Name: "wide", Frozen: true, ddl: "a int4, b text", reserved: PageSize * 90 / 100, fill: func(row []sql.Value, n int64) {
			row[0].Int, row[1].Text = n, exes
		}},
		{Name: "accounts", Frozen: true, ddl: "aid int4 not null, bid int4, abalance int4, filler char(84)", fill: func(row []sql.Value, n int64) {
			row[0].Int, row[1].Int, row[3].Text = n, (n-1)/100_000+1, filler
		}},
	}
)

func numberedColumns(first, last int, dataType string) string {
	var columns []string
	for i := first; i <= last; i++ {
		columns = append(columns, fmt.Sprintf("a%d %s", i, dataType))
	}
	return strings.Join(columns, ", ")
}

func fillSerial(row []sql.Value, n int64) {
	for i := range row {
		row[i].Int = n
	}
}

// fillTexts gives each column 0 to 20 characters at random.
func fillTexts(row []sql.Value, n int64) {
	random := rand.NewPCG(uint64(n), uint64(n)).Uint64()
	for i := range row {
		row[i].Text = exes[:random%21]
		random /= 21
	}
}

// LookupSpec returns the recipe for large, t, t2, text8, wide or accounts.
func LookupSpec(name string) (Spec, error) {
	var names []string
	for _, spec := range recipes {
		if spec.Name == name {
			return spec, nil
		}
		names = append(names, spec.Name)
	}
	return Spec{}, fmt.Errorf("unknown table %q; the tables are %s", name, strings.Join(names, ", "))
}

// Schema returns the table's columns.
func (s Spec) Schema() Schema {
	schema, err := ParseColumns(s.ddl)
	if err != nil {
		panic("scanlab: a Spec must come from LookupSpec")
	}
	return schema
}

// Pages returns the number of pages that so many rows take.
func (s Spec) Pages(rows int) int {
	_, pages := s.fit(rows, math.MaxInt32)
	return pages
}

// Rows returns the number of rows that fill so many pages.
func (s Spec) Rows(pages int) int {
	rows, _ := s.fit(math.MaxInt32, pages)
	return rows
}

// fit lays out rows until it meets either limit.
func (s Spec) fit(maxRows, maxPages int) (rows, pages int) {
	free := 0
	for tuple := range s.tuples(maxRows) {
		if !s.ragged {
			perPage := max(1, (heap.Room-s.reserved)/heap.Space(tuple))
			pages = min(maxPages, (maxRows-1)/perPage+1)
			return min(maxRows, pages*perPage), pages
		}
		if free-heap.Space(tuple) < s.reserved {
			if pages >= maxPages {
				break
			}
			pages, free = pages+1, heap.Room
		}
		rows, free = rows+1, free-heap.Space(tuple)
	}
	return rows, pages
}

func (s Spec) rows(count int) iter.Seq[[]sql.Value] {
	return func(yield func([]sql.Value) bool) {
		row := make([]sql.Value, len(s.Schema().columns))
		for n := range count {
			if s.fill(row, int64(n+1)); !yield(row) {
				return
			}
		}
	}
}

func (s Spec) tuples(count int) iter.Seq[heap.Tuple] {
	columns := s.Schema().columns
	header := heap.Header{Xmin: 1000, Infomask: heap.XminCommitted | heap.XmaxInvalid}
	if s.Frozen {
		header.Infomask |= heap.XminFrozen
	}
	return func(yield func(heap.Tuple) bool) {
		var tuple heap.Tuple
		for row := range s.rows(count) {
			if tuple = heap.Form(tuple, header, columns, row); !yield(tuple) {
				return
			}
		}
	}
}

// Answer returns what a query must give on a table of so many rows. It is
// worked out in Go from the recipe, without pages or the engine.
func (s Spec) Answer(query Query, rows int) Answer {
	return query.parsed.Row(query.parsed.Evaluate(s.rows(rows)))
}

// Build writes a table of so many rows at the start of memory, which must hold Pages(rows) pages.
func (s Spec) Build(rows int, memory []byte) (*Table, error) {
	if rows < 0 || rows > math.MaxInt32 {
		return nil, fmt.Errorf("table %s can have 0 to %d rows, not %d", s.Name, math.MaxInt32, rows)
	}
	var page heap.Page
	pages := 0
	for tuple := range s.tuples(rows) {
		if page == nil || page.Free()-heap.Space(tuple) < s.reserved {
			if len(memory) < (pages+1)*PageSize {
				return nil, fmt.Errorf("%d rows of table %s don't fit in %d bytes", rows, s.Name, len(memory))
			}
			page = memory[pages*PageSize:][:PageSize]
			page.Init(s.Frozen)
			pages++
		}
		page.Add(tuple, pages-1)
	}
	return &Table{s.Schema(), engine.NewTable(memory[:pages*PageSize]), heap.Contents{Visible: int64(rows)}}, nil
}
