// Package sql reads table definitions and queries as people type or paste
// them. Its Evaluate is the reference against which the engine is tested.
package sql

import "fmt"

// PostgreSQL's own limits.
const (
	MaxColumns    = 1600
	maxAggregates = 1664
	maxNameBytes  = 63
)

// Varlena is the Length of a variable-length type, whose values start with their length.
const Varlena = -1

// Kind is what a query can do with a type.
type Kind int

// Every kind can be counted and tested for NULL.
const (
	Opaque     Kind = iota
	Integer         // can be summed and compared
	Text            // can be compared
	PaddedText      // is compared without trailing blanks
)

// Type is how a column's values are stored.
type Type struct {
	Name   string
	Length int
	Align  int
	Kind   Kind
}

// A Column is one attribute of a table. A dropped one has no name.
type Column struct {
	Name string
	Type
	Virtual bool // generated when read, and stored as NULL

	// Missing is the value in tuples written before the column was added; nil is NULL.
	Missing *Value
	// FromDDL says that the column is known by its definition, which doesn't tell Missing.
	FromDDL bool

	// MaybeComposite marks an unknown type that is stored as composite types are.
	MaybeComposite bool
	// MaybeNondeterministic marks a collation under which different bytes may be equal.
	MaybeNondeterministic bool
	// Encoding is the database's, as PostgreSQL names it, or empty if the description doesn't tell.
	Encoding string
	// HasChildren says that other tables inherit the column.
	HasChildren bool
}

// Label names the column at an index in a message.
func (c Column) Label(index int) string {
	if c.Name == "" {
		return fmt.Sprintf("dropped column %d", index+1)
	}
	return fmt.Sprintf("column %q (%s)", c.Name, c.Type.Name)
}

// A Value is an integer, or the bytes of any other type.
type Value struct {
	Null bool
	Int  int64
	Text string
}

func checkColumns(columns []Column) error {
	if len(columns) > MaxColumns {
		return fmt.Errorf("%d columns, but a PostgreSQL table has at most %d", len(columns), MaxColumns)
	}
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[column.Name] {
			return fmt.Errorf("column %q is given twice", column.Name)
		}
		if column.Name != "" {
			seen[column.Name] = true
		}
	}
	return nil
}
