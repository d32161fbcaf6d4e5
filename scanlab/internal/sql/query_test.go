package sql

import (
	"slices"
	"strings"
	"testing"
)

func parseQuery(t *testing.T, text string) (Query, error) {
	columns, err := ParseColumns(`a int2, "B" int8, c text, d char(4), e numeric, v int generated always as (a), count int`)
	if err != nil {
		t.Fatal(err)
	}
	return ParseQuery(columns, text)
}

func TestSelectList(t *testing.T) {
	want := []Aggregate{{Column: Star}, {Column: 4}, {Sum: true, Column: 1}, {Sum: true, Column: 6}}
	for _, text := range []string{
		`select count(*), count(e), sum("B"), sum(count) from t`,
		"\ufeffSELECT COUNT( * ) AS \"All\",\r\n Count(E) n, -- why\r\n SUM(\"B\") as from, sum(count)\r\nFROM Public.\"T\" ;\r\n",
		`select pg_catalog.count(1), count(all x.e), sum(x."B"), sum(x.count) from only db.s.t as x;;`,
	} {
		if query, err := parseQuery(t, text); err != nil || !slices.Equal(query.Aggregates, want) {
			t.Errorf("%q: got %v, %v", text, query.Aggregates, err)
		}
	}
}

var conditions = map[string]Filter{
	"e IS NULL":                       {Test: IsNull, Column: 4},
	"((t.c is not null))":             {Test: IsNotNull, Column: 2},
	"a=-32768":                        {Test: Equals, Literal: Value{Int: -32768}},
	"a = 010":                         {Test: Equals, Literal: Value{Int: 10}},
	"a = 00":                          {Test: Equals},
	"a = + 1_000":                     {Test: Equals, Literal: Value{Int: 1000}},
	"a = 0x1F":                        {Test: Equals, Literal: Value{Int: 31}},
	"a = ' -07 '":                     {Test: Equals, Literal: Value{Int: -7}},
	"a = 32768":                       {Test: Never},
	`"B" = -9223372036854775808`:      {Test: Equals, Column: 1, Literal: Value{Int: -1 << 63}},
	`"B" = 9223372036854775808`:       {Test: Never, Column: 1},
	`c = 'It''s; -- a\n '`:            {Test: Equals, Column: 2, Literal: Value{Text: `It's; -- a\n `}},
	`c = E'\t\'''\\\101\x42\u00e9\q'`: {Test: Equals, Column: 2, Literal: Value{Text: "\t''\\ABéq"}},
	"c = $$'$$":                       {Test: Equals, Column: 2, Literal: Value{Text: "'"}},
	"d = ' x  '":                      {Test: Equals, Column: 3, Literal: Value{Text: " x"}},
}

func TestWhere(t *testing.T) {
	for condition, want := range conditions {
		if query, err := parseQuery(t, "select count(*) from t where "+condition); err != nil || query.Filter != want {
			t.Errorf("%s: got %+v, %v, want %+v", condition, query.Filter, err, want)
		}
	}
}

func TestParseQueryRefusesByName(t *testing.T) {
	const count = "select count(*) from t "
	for text, want := range map[string]string{
		"":                                               "ends where SELECT should come",
		"delete from t":                                  `"delete" is not supported`,
		"select * from t":                                `"*" is not supported`,
		"select AVG(a) from t":                           `"AVG" is not supported`,
		"select count(distinct a) from t":                `"distinct" is not supported`,
		"select sum(a + 1) from t":                       `"+" is not supported`,
		"select sum(abs(a)) from t":                      `"abs" is not supported`,
		"select sum(*) from t":                           `"*" is not supported`,
		"select sum(e) from t":                           `not column "e" (numeric)`,
		"select sum(b) from t":                           `write "B", with the double quotes`,
		"select sum(z) from t":                           `no column "z" among (a, B, c`,
		"select sum(v) from t":                           "virtual generated column",
		"select count(*) isnull from t":                  `"isnull" is not supported`,
		"select count(1x) from t":                        `"1x" is not supported`,
		count + "as":                                     "ends where a name should come",
		count + "where true":                             `"true" is not supported`,
		"select count(*)":                                "ends where FROM should come",
		"select sum(a) filter (where a=1)":               `"filter" is not supported`,
		count + "GROUP BY a":                             `"GROUP BY" is not supported`,
		count + "limit 1":                                `"limit" is not supported`,
		count + "join u using (a)":                       `"join" is not supported`,
		count + ", u":                                    `"," is not supported`,
		count + "; select 1":                             `"select" is not supported`,
		count + "where a >= 1":                           `">=" is not supported`,
		count + "where a = 1 and a = 2":                  `"and" is not supported`,
		count + "where not a is null":                    `"not" is not supported`,
		count + "where a is true":                        `"true" is not supported`,
		count + "where a = 1.5":                          `"1.5" is not supported`,
		count + "where a = 1e3":                          `"1e3" is not supported`,
		count + "where a = 'x'":                          "an integer",
		count + "where a = ''":                           "an integer",
		count + "where a = " + strings.Repeat("9", 2000): "more than 1000 digits",
		count + "where a = null":                         "IS NULL",
		count + "where c = 1":                            "single quotes",
		count + `where c = "x"`:                          "single quotes",
		count + "where c = 'x'::bpchar":                  `"::" is not supported`,
		count + "where c = ‘x’":                          "typographic",
		count + `where c = E'\ud83d\ude00'`:              "not valid text",
		count + `where c = E'caf\xe9'`:                   "not valid text",
		count + `where c = U&'\0041'`:                    "single quotes",
		count + "where e = 1":                            `not column "e" (numeric)`,
		"select " + strings.Repeat("count(*),", maxAggregates) + "count(*) from t": "at most 1664",
	} {
		_, err := parseQuery(t, text)
		wantError(t, text, err, want)
	}
}

func FuzzParseQuery(f *testing.F) {
	for condition := range conditions {
		f.Add(`select count(*), sum("B") as b from s.t where ` + condition)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := parseQuery(t, text)
		if err != nil {
			return
		}
		for _, a := range query.Aggregates {
			if a.Sum && query.Columns[a.Column].Kind != Integer {
				t.Errorf("accepted %+v", a)
			}
		}
		if query.Filter.Test == Equals && query.Columns[query.Filter.Column].Kind == Opaque {
			t.Errorf("accepted %+v", query.Filter)
		}
	})
}
