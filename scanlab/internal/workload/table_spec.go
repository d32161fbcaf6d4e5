package workload

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// A spec says how to build one of the studies' tables. The same number of rows always gives the same bytes.
type spec struct {
	// frozen makes the pages all-visible, so that a scan checks no tuple's visibility.
	// Otherwise the table is as after a first read: hint bits set, never vacuumed.
	frozen   bool
	upward   bool
	ddl      string
	reserved int // bytes of each page that the fillfactor keeps free

	// A table is built by copying a cycle of pages again and again, and numbering the rows.
	cycle    int                            // pages
	fill     func(row []sql.Value, i int)   // sets row i of the cycle, but for its numbers
	numbered int                            // how many leading columns, all of one type, hold numbers
	number   func(numbers []int64, n int64) // sets them for row n of the table, counted from 1
}

var (
	longText = strings.Repeat("X", 900)
	specs    = map[string]spec{
		"large": {
			ddl:   "a int8 not null, b int8 not null, c int8",
			cycle: 1, fill: func(row []sql.Value, _ int) { row[2].Null = true },
			numbered: 1, number: serial,
		},
		"t": {
			frozen: true, ddl: "a int4",
			cycle: 1, fill: func([]sql.Value, int) {},
			numbered: 1, number: serial,
		},
		"t2": {
			frozen: true, ddl: "a int4, " + columnList(2, 16, "int4"),
			cycle: 1, fill: func([]sql.Value, int) {},
			numbered: 16, number: serial,
		},
		"text8": {
			// The cycle has far more random lengths than a branch predictor can learn.
			frozen: true, ddl: columnList(1, 8, "text"),
			cycle: 1024, fill: randomTexts,
			number: serial,
		},
		"wide": {
			frozen: true, ddl: "a int4, b text", reserved: heap.PageSize * 90 / 100,
			cycle: 1, fill: func(row []sql.Value, _ int) { row[1].Text = longText },
			numbered: 1, number: serial,
		},
		"accounts": {
			frozen: true, ddl: "aid int4 not null, bid int4, abalance int4, filler char(84)",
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
		row[column].Text = longText[:random%21]
		random /= 21
	}
}

// A cycle is the pages that a table repeats.
type cycle struct {
	pages []heap.Page
	rows  [][]sql.Value
	ends  []int // for each page, the rows up to its end
}

func (s spec) newCycle(columns []sql.Column) cycle {
	// 3 is the first normal transaction ID, so any server that is given these pages sees the tuples.
	header := heap.Header{Xmin: 3, Infomask: heap.XminCommitted | heap.XmaxInvalid}
	if s.frozen {
		header.Infomask |= heap.XminFrozen
	}
	var c cycle
	for range s.cycle {
		page := heap.NewPage(s.frozen)
		for {
			row := make([]sql.Value, len(columns))
			s.fill(row, len(c.rows))
			reserved := s.reserved
			if page.Items() == 0 {
				reserved = 0 // The fillfactor does not apply to a page's first tuple.
			}
			if !page.Add(heap.Form(header, columns, row), reserved) {
				break
			}
			c.rows = append(c.rows, row)
		}
		c.pages = append(c.pages, page)
		c.ends = append(c.ends, len(c.rows))
	}
	return c
}

// pagesOf returns the number of pages that so many rows take.
func (c cycle) pagesOf(rows int) int {
	wholeCycles, rest := (rows-1)/len(c.rows), (rows-1)%len(c.rows)+1
	lastPage, _ := slices.BinarySearch(c.ends, rest)
	return wholeCycles*len(c.pages) + lastPage + 1
}

// rowsOf returns the number of rows that fill so many pages.
func (c cycle) rowsOf(pages int) int {
	wholeCycles, lastPage := (pages-1)/len(c.pages), (pages-1)%len(c.pages)
	return wholeCycles*len(c.rows) + c.ends[lastPage]
}

// values yields the first rows of the table, without its pages.
func (s spec) values(c cycle, rows int) iter.Seq[[]sql.Value] {
	return func(yield func([]sql.Value) bool) {
		numbers := make([]int64, s.numbered)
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
	}
}

// write builds the pages. Each numbered column has length bytes.
func (s spec) write(c cycle, rows, length int, memory []byte) error {
	if rows > math.MaxInt32 {
		return fmt.Errorf("a table numbers its rows with an int4, so it can have %d of them, not %d", math.MaxInt32, rows)
	}
	numbers := make([]int64, s.numbered)
	for n, block := 0, 0; n < rows; block++ {
		page := heap.Page(memory[block*heap.PageSize:][:heap.PageSize])
		copy(page, c.pages[block%s.cycle])
		page.Truncate(rows - n)
		for item := range page.Items() {
			n++
			s.number(numbers, int64(n))
			page.Renumber(block, item+1, numbers, length)
		}
		if s.upward {
			page.LayUpward()
		}
	}
	return nil
}
