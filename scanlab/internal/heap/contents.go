package heap

import (
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// Contents sums up some pages.
type Contents struct {
	Visible, Undecided int64 // tuples

	// Narrowest is the first of the visible tuples that lack the most columns.
	Narrowest struct{ Lacks, Block, Item int }

	// BadChecksums are no proof of damage: a cluster that turns checksums off leaves the old ones.
	BadChecksums struct{ Pages, FirstBlock int }
}

// Warnings returns the reasons why a query's answer could differ from the server's.
func (c Contents) Warnings(query sql.Query) []string {
	var all []string
	if bad := c.BadChecksums; bad.Pages > 0 {
		all = append(all, fmt.Sprintf("the checksum is wrong on page %d (pages in all: %d). "+
			"Unless the cluster has turned checksums off, the file is damaged and the answer may be wrong.", bad.FirstBlock, bad.Pages))
	}
	if c.Undecided > 0 {
		all = append(all, fmt.Sprintf("the answer leaves out tuples whose pages don't say whether they are visible (undecided: %d). "+
			"When no transaction is open on the table, run VACUUM on it, then CHECKPOINT, and read the file again.", c.Undecided))
	}
	if where, ok := c.lacks(query, func(column sql.Column) bool { return column.Guessed }); ok {
		all = append(all, fmt.Sprintf("%s, and it is read as NULL there. If it was added with a default, %s.", where, sql.UseAttributes))
	}
	return all
}

// CheckDefaults refuses a query that reads a column in tuples older than it,
// when the column's definition suggests that they are not NULL. They have the
// default of the day it was added, which only the catalog remembers.
func (c Contents) CheckDefaults(query sql.Query) error {
	if where, ok := c.lacks(query, func(column sql.Column) bool { return column.Defaulted }); ok {
		return fmt.Errorf("%s, and its DEFAULT or NOT NULL doesn't tell what value the server gives it there; %s", where, sql.UseAttributes)
	}
	return nil
}

// lacks says where tuples are older than a column of some kind that the query reads.
func (c Contents) lacks(query sql.Query, kind func(sql.Column) bool) (where string, found bool) {
	for i := len(query.Columns) - c.Narrowest.Lacks; i < len(query.Columns); i++ {
		if column := query.Columns[i]; kind(column) && query.Reads(i) {
			return fmt.Sprintf("some tuples, such as page %d, item %d, were written without %s", c.Narrowest.Block, c.Narrowest.Item, column.Label(i)), true
		}
	}
	return "", false
}
