package sql

import (
	"iter"
	"math/big"
	"strconv"
	"strings"
)

// A Total is the state of an aggregate.
type Total struct {
	Count int64 // of rows for count(*), otherwise of values that are not NULL
	Sum   *big.Int
}

// Evaluate is the reference for every scan variant: the query's meaning, as plainly as it can be put.
func (q Query) Evaluate(rows iter.Seq[[]Value]) []Total {
	totals := make([]Total, len(q.Aggregates))
	for i := range totals {
		totals[i].Sum = new(big.Int)
	}
	var addend big.Int
	for row := range rows {
		if !q.keeps(row) {
			continue
		}
		for i, aggregate := range q.Aggregates {
			if aggregate.Column != Star && row[aggregate.Column].Null {
				continue
			}
			totals[i].Count++
			if aggregate.Sum {
				totals[i].Sum.Add(totals[i].Sum, addend.SetInt64(row[aggregate.Column].Int))
			}
		}
	}
	return totals
}

func (q Query) keeps(row []Value) bool {
	if q.Filter.Test == Always || q.Filter.Test == Never {
		return q.Filter.Test == Always
	}
	value := row[q.Filter.Column]
	if q.Filter.Test != Equals {
		return value.Null == (q.Filter.Test == IsNull)
	}
	if q.Columns[q.Filter.Column].Kind == PaddedText {
		value.Text = strings.TrimRight(value.Text, " ")
	}
	return value == q.Filter.Literal
}

// An Answer is a query's one row, each value as PostgreSQL prints it. NULL is nil.
type Answer []*string

// Answer prints totals. The sum of no values is NULL.
func (q Query) Answer(totals []Total) Answer {
	row := make(Answer, len(totals))
	for i, total := range totals {
		if !q.Aggregates[i].Sum {
			row[i] = new(strconv.FormatInt(total.Count, 10))
		} else if total.Count > 0 {
			row[i] = new(total.Sum.String())
		}
	}
	return row
}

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
