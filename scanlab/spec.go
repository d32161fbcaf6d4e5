package scanlab

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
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
	// Upward lays the tuples at rising addresses, where the server lays them at falling ones.
	Upward bool

	ddl      string
	reserved int // bytes of each page that the fillfactor keeps free

	// A table is built by copying a cycle of pages again and again, and numbering the rows.
	cycle    int                            // pages
	fill     func(row []sql.Value, i int)   // sets row i of the cycle, but for its numbers
	numbered int                            // how many leading columns, all of one type, hold numbers
	number   func(numbers []int64, n int64) // sets them for row n of the table, counted from 1
}

var (
	exes    = strings.Repeat("X", 900)
	recipes = []Spec{
		{
			Name: "large", ddl: "a int8 not null, b int8 not null, c int8",
			cycle: 1, fill: func(row []sql.Value, _ int) { row[2].Null = true },
			numbered: 1, number: serial,
		},
		{
			Name: "t", Frozen: true, ddl: "a int4",
			cycle: 1, fill: func([]sql.Value, int) {},
			numbered: 1, number: serial,
		},
		{
			Name: "t2", Frozen: true, ddl: "a int4, " + columnList(2, 16, "int4"),
			cycle: 1, fill: func([]sql.Value, int) {},
			numbered: 16, number: serial,
		},
		{
			// The cycle has far more random lengths than a branch predictor can learn.
			Name: "text8", Frozen: true, ddl: columnList(1, 8, "text"),
			cycle: 1024, fill: randomTexts,
			number: serial,
		},
		{
			Name: "wide", Frozen: true, ddl: "a int4, b text", reserved: PageSize * 90 / 100,
			cycle: 1, fill: func(row []sql.Value, _ int) { row[1].Text = exes },
			numbered: 1, number: serial,
		},
		{
			Name: "accounts", Frozen: true, ddl: "aid int4 not null, bid int4, abalance int4, filler char(84)",
			cycle: 1, fill: func(row []sql.Value, _ int) { row[3].Text = strings.Repeat(" ", 84) },
			numbered: 2, number: func(ids []int64, n int64) { ids[0], ids[1] = n, (n-1)/100_000+1 },
		},
	}
)

func columnList(first, last int, dataType string) string {
	var columns []string
	for i := first; i <= last; i++ {
		columns = append(columns, fmt.Sprintf("a%d %s", i, dataType))
	}
	return strings.Join(columns, ", ")
}

func serial(numbers []int64, n int64) {
	for i := range numbers {
		numbers[i] = n
	}
}

// randomTexts gives each column 0 to 20 characters.
func randomTexts(row []sql.Value, i int) {
	random := rand.NewPCG(uint64(i), uint64(i)).Uint64()
	for column := range row {
		row[column].Text = exes[:random%21]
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

// A cycle is the pages that a table repeats.
type cycle struct {
	pages []heap.Page
	rows  [][]sql.Value
	ends  []int // for each page, the rows up to its end
}

func (s Spec) newCycle() cycle {
	header := heap.Header{Xmin: 1000, Infomask: heap.XminCommitted | heap.XmaxInvalid}
	if s.Frozen {
		header.Infomask |= heap.XminFrozen
	}
	columns := s.Schema().columns
	var c cycle
	for range s.cycle {
		page := heap.NewPage(s.Frozen)
		for {
			row := make([]sql.Value, len(columns))
			s.fill(row, len(c.rows))
			// The fillfactor never keeps a page's first tuple out.
			if !page.Add(heap.Form(header, columns, row), min(page.Items(), 1)*s.reserved) {
				break
			}
			c.rows = append(c.rows, row)
		}
		c.pages, c.ends = append(c.pages, page), append(c.ends, len(c.rows))
	}
	return c
}

// Pages returns the number of pages that so many rows take.
func (s Spec) Pages(rows int) int {
	if rows <= 0 {
		return 0
	}
	c := s.newCycle()
	last, _ := slices.BinarySearch(c.ends, (rows-1)%len(c.rows)+1)
	return (rows-1)/len(c.rows)*s.cycle + last + 1
}

// Rows returns the number of rows that fill so many pages.
func (s Spec) Rows(pages int) int {
	if pages <= 0 {
		return 0
	}
	c := s.newCycle()
	return (pages-1)/s.cycle*len(c.rows) + c.ends[(pages-1)%s.cycle]
}

// Answer returns what a query must give on a table of so many rows. It is
// worked out in Go from the recipe, without the engine.
func (s Spec) Answer(query Query, rows int) Answer {
	c, numbers := s.newCycle(), make([]int64, s.numbered)
	return query.parsed.Row(query.parsed.Evaluate(func(yield func([]sql.Value) bool) {
		for n := range rows {
			row := c.rows[n%len(c.rows)]
			s.number(numbers, int64(n+1))
			for i, number := range numbers {
				row[i].Int = number
			}
			if !yield(row) {
				return
			}
		}
	}))
}

// Build writes a table of so many rows at the start of memory, which must hold Pages(rows) pages.
func (s Spec) Build(rows int, memory []byte) (*Table, error) {
	if rows < 0 || rows > math.MaxInt32 {
		return nil, fmt.Errorf("table %s can have 0 to %d rows, not %d", s.Name, math.MaxInt32, rows)
	}
	schema, c, numbers := s.Schema(), s.newCycle(), make([]int64, s.numbered)
	block := 0
	for n := 0; n < rows; block++ {
		if len(memory) < (block+1)*PageSize {
			return nil, fmt.Errorf("%d rows of table %s don't fit in %d bytes", rows, s.Name, len(memory))
		}
		page := heap.Page(memory[block*PageSize:][:PageSize])
		copy(page, c.pages[block%s.cycle])
		page.Truncate(rows - n)
		for item := range page.Items() {
			n++
			s.number(numbers, int64(n))
			page.Renumber(block, item+1, numbers, schema.columns[0].Length)
		}
		if s.Upward {
			page.LayUpward()
		}
	}
	return &Table{schema, engine.NewTable(memory[:block*PageSize]), heap.Contents{Visible: int64(rows)}}, nil
}
