package heap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// Contents sums up the pages that a Checker has seen.
type Contents struct {
	Visible, Undecided int64 // tuples

	// shortest is the first of the visible tuples that lack the most columns.
	shortest shortTuple
	// files is where the pages came from, or nil if the lab built them.
	files *Files
}

// A shortTuple was written before its table's last columns were added.
type shortTuple struct{ missing, block, item int }

// CheckQuery refuses a query for which the engine's answer could differ from the server's.
func (c Contents) CheckQuery(query sql.Query) error {
	if c.files == nil {
		return nil
	}
	if c.Undecided > 0 {
		return errors.New("some tuples are undecided: their pages don't say whether they are visible. " +
			"When no transaction is open on the table, run VACUUM on it, then CHECKPOINT")
	}
	return cmp.Or(c.files.catalog.checkTable(query), c.checkAddedColumns(query), c.files.catalog.checkFilter(query))
}

// checkAddedColumns refuses to read a column in tuples that are older than it. They have
// the default of the day that it was added, which only the catalog remembers.
func (c Contents) checkAddedColumns(query sql.Query) error {
	for i := len(query.Columns) - c.shortest.missing; i < len(query.Columns); i++ {
		if column := query.Columns[i]; column.FromDDL && query.Reads(i) {
			return fmt.Errorf("some tuples, such as page %d, item %d, were written without %s, "+
				"and its definition doesn't tell what value the server gives it there; %s",
				c.shortest.block, c.shortest.item, column.Label(i), sql.UseAttributes)
		}
	}
	return nil
}

func (c catalog) checkTable(query sql.Query) error {
	describesChildren := slices.ContainsFunc(query.Columns, func(column sql.Column) bool { return column.HasChildren })
	describesDropped := slices.ContainsFunc(query.Columns, func(column sql.Column) bool { return column.Name == "" })
	switch {
	case (c.hasChildren || describesChildren) && !query.Only:
		return errors.New("the table has child tables, whose rows are in other files; write FROM ONLY to leave them out")
	case c.hasDroppedColumns && !describesDropped:
		return errors.New("the table has a dropped column, which its description leaves out; " + sql.UseAttributes)
	}
	return nil
}

func (c catalog) checkFilter(query sql.Query) error {
	filter := query.Filter
	if filter.Test == sql.Always || filter.Test == sql.Never {
		return nil
	}
	column := query.Columns[filter.Column]
	label := column.Label(filter.Column)
	if filter.Test != sql.Equals && column.MaybeComposite {
		return fmt.Errorf("%s may be of a composite type, for which IS NULL looks at each field; "+
			"count(COLUMN) counts the values that are there", label)
	}
	if filter.Test != sql.Equals || column.Kind == sql.Integer {
		return nil
	}

	// Every encoding that a database can have stores ASCII as it is.
	isASCII := !strings.ContainsFunc(filter.Literal.Text, func(r rune) bool { return r > unicode.MaxASCII })
	switch encoding := cmp.Or(c.encoding, column.Encoding); {
	case column.MaybeNondeterministic || column.FromDDL && c.hasNondeterministic:
		return fmt.Errorf("%s may have a nondeterministic collation, and = here compares bytes; "+
			"to show that it has not, %s", label, sql.UseAttributes)
	case isASCII || encoding == "UTF8" || encoding == "SQL_ASCII":
		return nil
	case encoding == "":
		return errors.New("the string is not ASCII, and a copy of a file doesn't tell its encoding; " +
			"read it in its data directory, or " + sql.UseAttributes)
	}
	return errors.New("the string is not ASCII, and the database's encoding is not UTF-8")
}
