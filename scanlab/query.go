package scanlab

import (
	"slices"
	"strings"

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

// MaxAttributesBytes is the most that ParseAttributes accepts.
const MaxAttributesBytes = sql.MaxAttributesBytes

// ParseAttributes reads a JSON array of a table's pg_attribute rows. Unlike
// the table's definition, they describe its dropped and added columns.
func ParseAttributes(json []byte) (Schema, error) {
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

// isOver reports whether the query was parsed for columns stored like these.
func (q Query) isOver(schema Schema) bool {
	return slices.EqualFunc(q.parsed.Columns, schema.columns, func(a, b sql.Column) bool {
		return a.Length == b.Length && a.Align == b.Align
	})
}

// An Answer is a query's one row, each value as PostgreSQL prints it. NULL is nil.
type Answer []*string

// String returns the values with " | " between them. Equal answers have equal strings.
func (a Answer) String() string {
	values := make([]string, len(a))
	for i, value := range a {
		values[i] = "NULL"
		if value != nil {
			values[i] = *value
		}
	}
	return strings.Join(values, " | ")
}
