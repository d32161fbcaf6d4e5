package workload

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// SlicePages is the usual length of a slice. A quarter of it would halve the noise of a shared machine,
// but variant tuned starts each slice with nothing prefetched, which costs it a few pages' time.
const SlicePages = 128

// A Table is one of the studies' tables, or else a server's.
type Table struct {
	// Name is large, t, t2, text8, wide or accounts.
	Name string
	// Rows is its size. If that is 0, it has as many as fill Bytes.
	Rows  int
	Bytes int64
	// Unfrozen leaves the pages as after a first read, with hint bits but never vacuumed. Table large always is.
	Unfrozen bool
	// Upward lays the tuples at rising addresses, where the server lays them at falling ones.
	Upward bool

	// Path is a server's file, described by the body of its CREATE TABLE or by its pg_attribute rows as JSON.
	Path, Columns, Attributes string
}

// A Source is a table that is not in memory yet.
type Source struct {
	Columns []sql.Column
	Pages   int
	// Rows is 0 for a server's table.
	Rows int
	// Summary is its name and size, for people.
	Summary string
	// Fill writes valid pages at the start of memory, which must hold Bytes.
	Fill func(memory []byte) (heap.Contents, error)
	// Answer is what a query must give, worked out without the pages. It is nil for a server's table.
	Answer func(sql.Query) sql.Answer
}

// Bytes returns the size of the pages.
func (s *Source) Bytes() int64 { return int64(s.Pages) * heap.PageSize }

// Open finds a table, which has at least one page.
func (t Table) Open() (*Source, error) {
	if t.Path != "" {
		return t.openFile()
	}
	spec, err := Lookup(specs, t.Name)
	if err != nil {
		return nil, fmt.Errorf("table %w", err)
	}
	spec.frozen = spec.frozen && !t.Unfrozen
	spec.upward = t.Upward
	columns, err := sql.ParseColumns(spec.ddl)
	if err != nil {
		return nil, err
	}
	c := spec.newCycle(columns)
	rows := cmp.Or(t.Rows, c.rowsOf(max(int(t.Bytes/heap.PageSize), 1)))
	s := &Source{
		Columns: columns, Pages: c.pagesOf(rows), Rows: rows,
		Fill: func(memory []byte) (heap.Contents, error) {
			return heap.Contents{Visible: int64(rows)}, spec.write(c, rows, columns[0].Length, memory)
		},
		Answer: func(query sql.Query) sql.Answer { return query.Answer(query.Evaluate(spec.values(c, rows))) },
	}
	state := "not all-visible"
	if spec.frozen {
		state = "frozen"
	}
	s.Summary = fmt.Sprintf("Table %s: %s rows in %s, %s",
		t.Name, humanize.Comma(int64(rows)), humanize.IBytes(uint64(s.Bytes())), state)
	return s, nil
}

func (t Table) openFile() (s *Source, err error) {
	s = &Source{}
	if t.Attributes != "" {
		s.Columns, err = sql.ParseAttributes([]byte(t.Attributes))
	} else {
		s.Columns, err = sql.ParseColumns(t.Columns)
	}
	if err != nil {
		return nil, err
	}
	files, err := heap.FindFiles(t.Path)
	if err != nil {
		return nil, err
	}
	if s.Pages = files.Pages; s.Pages == 0 {
		return nil, fmt.Errorf("%s is empty, so there is nothing to time; if the table is not, run CHECKPOINT first", t.Path)
	}
	s.Summary = fmt.Sprintf("Table %s: %s from %s", filepath.Base(t.Path), humanize.IBytes(uint64(s.Bytes())), t.Path)
	s.Fill = func(memory []byte) (heap.Contents, error) {
		checker := heap.NewChecker(s.Columns)
		err := files.Read(memory[:s.Bytes()], 0, checker)
		return checker.Contents, err
	}
	return s, nil
}
