package scanlab

import (
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// PageSize is the size of a heap page in bytes.
const PageSize = heap.PageSize

// A Table is sound heap pages in memory.
type Table struct {
	schema   Schema
	pages    *engine.Table
	contents heap.Contents
}

// Pages returns the number of pages.
func (t *Table) Pages() int { return t.pages.Blocks() }

// Tuples returns the number of visible tuples.
func (t *Table) Tuples() int64 { return t.contents.Visible }

// Warnings returns the reasons why a query's answer could differ from the server's.
func (t *Table) Warnings(query Query) []string { return warnings(t.contents, query) }

func warnings(contents heap.Contents, query Query) []string {
	var all []string
	if bad := contents.BadChecksums; bad.Pages > 0 {
		all = append(all, fmt.Sprintf("the checksum is wrong on page %d (pages in all: %d). "+
			"Unless the cluster has turned checksums off, the file is damaged and the answer may be wrong.", bad.FirstBlock, bad.Pages))
	}
	if contents.Undecided > 0 {
		all = append(all, fmt.Sprintf("the answer leaves out tuples whose pages don't say whether they are visible (undecided: %d). "+
			"When no transaction is open on the table, run VACUUM on it, then CHECKPOINT, and read the file again.", contents.Undecided))
	}
	for i := len(query.parsed.Columns) - contents.Narrowest.Lacks; i < len(query.parsed.Columns); i++ {
		if column := query.parsed.Columns[i]; column.Guessed && query.parsed.Reads(i) {
			all = append(all, fmt.Sprintf("%s, and it is read as NULL there. If it was added with a default, %s.",
				olderThan(contents, column.Label(i)), sql.UseAttributes))
			break
		}
	}
	return all
}

// checkDefaults refuses a query that reads a column in tuples older than it,
// when the column's definition suggests that they are not NULL. They have the
// default of the day it was added, which only the catalog remembers.
func checkDefaults(contents heap.Contents, query Query) error {
	for i := len(query.parsed.Columns) - contents.Narrowest.Lacks; i < len(query.parsed.Columns); i++ {
		if column := query.parsed.Columns[i]; column.Defaulted && query.parsed.Reads(i) {
			return fmt.Errorf("%s, and its DEFAULT or NOT NULL doesn't tell what value the server gives it there; %s",
				olderThan(contents, column.Label(i)), sql.UseAttributes)
		}
	}
	return nil
}

func olderThan(contents heap.Contents, column string) string {
	return fmt.Sprintf("some tuples, such as page %d, item %d, were written without %s",
		contents.Narrowest.Block, contents.Narrowest.Item, column)
}
