package scanlab

import (
	"io"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// A Schema is the columns of a table.
type Schema struct{ columns []sql.Column }

// ParseColumns reads the body of a CREATE TABLE, such as "a int8 not null, b text".
// It also takes the whole statement, and the table that psql's \d prints.
func ParseColumns(ddl string) (Schema, error) {
	columns, err := sql.ParseColumns(ddl)
	return Schema{columns}, err
}

// ReadAttributes reads a JSON array of a table's pg_attribute rows. Unlike
// the table's definition, they describe its dropped and added columns.
func ReadAttributes(r io.Reader) (Schema, error) {
	json, err := io.ReadAll(io.LimitReader(r, sql.MaxAttributesBytes+1))
	if err != nil {
		return Schema{}, err
	}
	columns, err := sql.ParseAttributes(json)
	return Schema{columns}, err
}

// A Query is a parsed query over a table of one schema.
type Query struct{ parsed sql.Query }

// ParseQuery reads a query of the form
//
//	SELECT count(*) | count(COLUMN) | sum(COLUMN), ... FROM NAME
//	[WHERE COLUMN = LITERAL | COLUMN IS [NOT] NULL]
func ParseQuery(schema Schema, query string) (Query, error) {
	parsed, err := sql.ParseQuery(schema.columns, query)
	return Query{parsed}, err
}

// An Answer is a query's one row, each value as PostgreSQL prints it. NULL is nil.
type Answer []*string

// String returns the values with " | " between them. Equal answers have equal strings.
func (a Answer) String() string { return sql.Answer(a).String() }
