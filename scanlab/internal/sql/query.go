package sql

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Query is aggregates over the rows of one table that pass a filter.
type Query struct {
	Columns    []Column // the table's
	Aggregates []Aggregate
	Filter     Filter
	Only       bool // FROM ONLY, which leaves out child tables
}

// Star is the Column of count(*).
const Star = -1

// An Aggregate is a count or a sum.
type Aggregate struct {
	Sum    bool
	Column int
}

// Test is what a filter asks of its column.
type Test int

// Never is a comparison with an integer that the column's type cannot hold.
const (
	Always Test = iota
	Never
	IsNull
	IsNotNull
	Equals
)

// A Filter is a WHERE clause.
type Filter struct {
	Test    Test
	Column  int
	Literal Value // without trailing blanks for PaddedText
}

// Reads reports whether the answer depends on a column.
func (q Query) Reads(column int) bool {
	return q.Filter.Test != Always && q.Filter.Column == column ||
		slices.ContainsFunc(q.Aggregates, func(a Aggregate) bool { return a.Column == column })
}

const grammar = "SELECT count(*), count(COLUMN) or sum(COLUMN), ... FROM NAME " +
	"[WHERE COLUMN = LITERAL | COLUMN IS [NOT] NULL]"

// clauseStarts are the words that can't be an alias without AS.
var clauseStarts = []string{
	"from", "where", "group", "order", "having", "limit", "offset", "fetch", "for", "window",
	"union", "intersect", "except", "join", "inner", "left", "right", "full", "cross", "natural",
	"tablesample", "into", "filter", "over", "within", "isnull", "notnull",
}

type queryParser struct {
	*parser
	Query
}

// ParseQuery reads a query over a table of these columns.
func ParseQuery(columns []Column, s string) (Query, error) {
	tokens, err := newParser(s)
	if err != nil {
		return Query{}, err
	}
	p := queryParser{tokens, Query{Columns: columns}}
	if err := p.statement(); err != nil {
		return Query{}, err
	}
	return p.Query, nil
}

// unsupported refuses the next token by name.
func (p *queryParser) unsupported(expected string) error {
	t := p.peek()
	if t.kind == end {
		return fmt.Errorf("the query ends where %s should come; the form is %s", expected, grammar)
	}
	name := t.String()
	if p.at("group by", "order by") {
		name = fmt.Sprintf("%q", t.source+" "+p.tokens[1].source)
	}
	return fmt.Errorf("%s is not supported where %s should come; the form is %s", name, expected, grammar)
}

func (p *queryParser) statement() error {
	if !p.accept("select") {
		return p.unsupported("SELECT")
	}
	p.accept("all")
	for more := true; more; more = p.accept(",") {
		if err := p.aggregate(); err != nil {
			return err
		}
	}
	if !p.accept("from") {
		return p.unsupported("FROM")
	}
	p.Only = p.accept("only")
	if !p.peek().isName() || p.at("where") {
		return p.unsupported("a table's name")
	}
	if _, err := p.qualifiedName("a table's name"); err != nil {
		return err
	}
	if err := p.alias(); err != nil {
		return err
	}
	if p.accept("where") {
		if err := p.condition(); err != nil {
			return err
		}
	}
	if !p.finished() {
		return p.unsupported("the end")
	}
	return nil
}

func (p *queryParser) alias() error {
	as := p.accept("as")
	if p.peek().isName() && (as || !p.at(clauseStarts...)) {
		p.next()
	} else if as {
		return p.unsupported("a name")
	}
	return nil
}

func (p *queryParser) aggregate() (err error) {
	if len(p.Aggregates) == maxAggregates {
		return fmt.Errorf("a query has at most %d aggregates", maxAggregates)
	}
	p.accept("pg_catalog .")
	aggregate := Aggregate{Sum: p.at("sum"), Column: Star}
	if !p.accept("count (", "sum (") {
		return p.unsupported("count(...) or sum(...)")
	}
	p.accept("all")
	// count(1) is count(*).
	if !aggregate.Sum && (p.at("*") || integerPattern.MatchString(p.peek().source)) {
		p.next()
	} else if aggregate.Column, err = p.column(); err != nil {
		return err
	}
	if !p.accept(")") {
		return p.unsupported(`")"`)
	}
	if i := aggregate.Column; aggregate.Sum && p.Columns[i].Kind != Integer {
		return fmt.Errorf("sum takes smallint, integer and bigint, not %s", p.Columns[i].Label(i))
	}
	p.Aggregates = append(p.Aggregates, aggregate)
	return p.alias()
}

func (p *queryParser) column() (int, error) {
	isCall := len(p.tokens) > 1 && p.tokens[1].is("(")
	if !p.peek().isName() || isCall || p.at("distinct", "not", "case", "null", "true", "false") {
		return 0, p.unsupported("a column")
	}
	parts, err := p.qualifiedName("a column")
	if err != nil {
		return 0, err
	}
	name := parts[len(parts)-1]
	i := slices.IndexFunc(p.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return 0, p.noSuchColumn(name)
	}
	if p.Columns[i].Virtual {
		return 0, fmt.Errorf("%s is a virtual generated column, whose values are not in the file", p.Columns[i].Label(i))
	}
	return i, nil
}

func (p *queryParser) noSuchColumn(name string) error {
	var names []string
	for _, column := range p.Columns {
		if strings.EqualFold(column.Name, name) {
			return fmt.Errorf("there is no column %q; write %q, with the double quotes", name, column.Name)
		}
		if column.Name != "" {
			names = append(names, column.Name)
		}
	}
	if len(names) > 20 {
		names = append(names[:20], "...")
	}
	return fmt.Errorf("there is no column %q among (%s)", name, strings.Join(names, ", "))
}

func (p *queryParser) condition() (err error) {
	brackets := 0
	for p.accept("(") {
		brackets++
	}
	if p.Filter.Column, err = p.column(); err != nil {
		return err
	}
	switch {
	case p.accept("is null", "isnull"):
		p.Filter.Test = IsNull
	case p.accept("is not null", "notnull"):
		p.Filter.Test = IsNotNull
	case p.accept("="):
		p.Filter.Test = Equals
		if err := p.literal(); err != nil {
			return err
		}
	case p.accept("is not", "is"):
		return p.unsupported("NULL")
	default:
		return p.unsupported("= or IS")
	}
	for range brackets {
		if !p.accept(")") {
			return p.unsupported(`")"`)
		}
	}
	return nil
}

func (p *queryParser) literal() error {
	column := p.Columns[p.Filter.Column]
	label := column.Label(p.Filter.Column)
	switch {
	case p.at("null"):
		return errors.New(`"= NULL" is never true; write IS NULL`)
	case column.Kind == Opaque:
		return fmt.Errorf("= compares integers and text, not %s", label)
	case column.Kind == Integer:
		return p.integerLiteral(column.Length, label)
	case p.peek().kind != text:
		return p.unsupported("a string in single quotes, to compare with " + label + ",")
	}
	literal := p.next()
	if !utf8.ValidString(literal.value) || strings.ContainsRune(literal.value, 0) {
		return fmt.Errorf("the string %s is not valid text; write its characters in UTF-8, without escapes", literal)
	}
	p.Filter.Literal.Text = literal.value
	if column.Kind == PaddedText {
		p.Filter.Literal.Text = strings.TrimRight(p.Filter.Literal.Text, " ")
	}
	return nil
}

// maxDigits bounds the time to read a number, which grows with the square of its length.
const maxDigits = 1000

// integerPattern captures a sign, and then decimal digits or else a number with a base prefix.
var integerPattern = regexp.MustCompile(`^([-+]?)(?:0*(\d(?:_?\d)*)|(0[xXoObB][_[:xdigit:]]+))$`)

func (p *queryParser) integerLiteral(length int, label string) error {
	sign := ""
	if p.at("-", "+") {
		sign = p.next().value
	}
	t := p.peek()
	if len(t.value) > maxDigits {
		return fmt.Errorf("the number %s... has more than %d digits", t, maxDigits)
	}
	// The pattern drops leading zeros, which would mean octal to Go.
	digits := integerPattern.ReplaceAllString(sign+strings.TrimSpace(t.value), "$1$2$3")
	n, ok := new(big.Int).SetString(digits, 0)
	if t.kind != number && t.kind != text || !ok {
		return p.unsupported("an integer, to compare with " + label + ",")
	}
	p.next()
	largest := int64(math.MaxInt64) >> (64 - 8*length)
	if n.IsInt64() && -largest-1 <= n.Int64() && n.Int64() <= largest {
		p.Filter.Literal.Int = n.Int64()
	} else {
		p.Filter.Test = Never
	}
	return nil
}
