package postgres

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/lab"
)

// MaxRows is the most that the studies' int4 keys can number.
const MaxRows = 1<<31 - 1

// A study is the tables and queries of one published experiment.
type study struct {
	id, title string
	tables    []studyTable
	queries   []studyQuery
	caches    []experiment.Cache // nil for hot alone
}

type studyTable struct {
	name string
	// like names the lab's table of the same shape, whose size is the default unless there are rows.
	like            string
	rows, published int
	// sql makes the table, with {rows} rows.
	sql string
}

type studyQuery struct {
	name, sql string
	engine    engineWork
}

var (
	large = studyTable{name: "large", like: "large", published: 50_000_000, sql: `
		create table large (a int8 not null, b int8 not null default 0, c int8);
		insert into large (a) select generate_series(1, {rows})`}
	unfrozen = studyTable{name: "unfrozen", like: "t", published: 10_000_000, sql: `
		create table unfrozen as select a from generate_series(1, {rows}) a`}
	narrow = frozen(studyTable{name: "t", like: "t", published: 10_000_000, sql: `
		create table t as select a from generate_series(1, {rows}) a`})
	t2 = frozen(studyTable{name: "t2", like: "t2", published: 10_000_000, sql: `
		create table t2 as select a as ` + strings.Join(t2Columns, ", a as ") + ` from generate_series(1, {rows}) a`})
	text8 = frozen(studyTable{name: "text8", like: "text8", published: 10_000_000, sql: `
		create table text8 as select ` + randomTexts(text8Columns) + ` from generate_series(1, {rows}) n`})
	// With one row to a page, a table of the usual size would be scanned in a few milliseconds.
	wide = frozen(studyTable{name: "wide", rows: 70_000, published: 560_000, sql: `
		create table wide (a int4, b text) with (fillfactor = 10);
		insert into wide select a, repeat('x', 900) from generate_series(1, {rows}) a`})
	accounts = frozen(studyTable{name: "accounts", like: "accounts", published: 10_000_000, sql: accountsSQL})
	bank     = frozen(studyTable{name: "accounts", rows: 500_000, published: 500_000, sql: accountsSQL + `;
		create table branches (bid int4 not null, bbalance int4, filler char(88));
		insert into branches select distinct bid, 0 from accounts;
		analyze`})

	t2Columns    = append([]string{"a"}, numbered(2, 16)...)
	text8Columns = numbered(1, 8)
)

const (
	bankJoinSQL = "select b.bid, sum(a.abalance), avg(a.abalance) from accounts a, branches b " +
		"where a.bid = b.bid group by b.bid"
	accountsSQL = `
		create table accounts (aid int4 not null, bid int4, abalance int4, filler char(84));
		insert into accounts select aid, (aid - 1) / 100000 + 1, ` + lab.BalanceSQL + `, ''
		from generate_series(1, {rows}) aid`
)

var studies = []study{{
	id: "numa", title: "Scans of a table whose pages are not all-visible",
	tables: []studyTable{large},
	queries: []studyQuery{
		aggregate("count-c", "count(*)", "large", " where c is not null"),
		aggregate("sum-abc", "sum(a), sum(b), sum(c)", "large", ""),
		aggregate("sum-c", "sum(c)", "large", ""),
	},
}, {
	id: "prefetch", title: "Scans of narrow and wide rows, frozen or not",
	tables: []studyTable{narrow, t2, unfrozen},
	queries: []studyQuery{
		filter("t", "a", "0"),
		filter("t2", "a", "0"),
		filter("unfrozen", "a", "0"),
		aggregate("count-t", "count(*)", "t", ""),
	},
}, {
	id: "columns", title: "A filter on each column in turn",
	tables:  []studyTable{t2, text8},
	queries: append(filters("t2", t2Columns, "0"), filters("text8", text8Columns, "'ZZZ'")...),
}, {
	id: "collect", title: "A scan that skips every row",
	tables: []studyTable{accounts},
	queries: []studyQuery{{
		name:   "offset",
		sql:    fmt.Sprint("select * from accounts offset ", MaxRows),
		engine: engineScan{"accounts", "select count(*) from accounts"},
	}},
}, {
	id: "readahead", title: "A scan of one row to a page, from disk, the page cache and shared buffers",
	tables:  []studyTable{wide},
	caches:  []experiment.Cache{experiment.Cold, experiment.Warm, experiment.Hot},
	queries: []studyQuery{aggregate("count", "count(*)", "wide", "")},
}, {
	id: "reset", title: "A join that resets memory contexts for every row, and a scan that allocates",
	tables: []studyTable{bank},
	queries: []studyQuery{
		{"join", bankJoinSQL, engineReset(lab.ResetJoin)},
		{"select", "select * from accounts", engineReset(lab.ResetSelect)},
	},
}, recoveryStudy, sortStudy, tpchStudy}

// randomTexts returns a select list with a text of 0 to 20 characters for each column, from the row number n.
// The lengths come from a hash, because random() gives other numbers from PostgreSQL 15 on.
func randomTexts(columns []string) string {
	var list []string
	for i, column := range columns {
		fraction := fmt.Sprintf("(hashint8(n::int8 * %d + %d) / 2^32 + 0.5)", len(columns), i)
		list = append(list, fmt.Sprintf("repeat('X', (%s * 20)::int4) as %s", fraction, column))
	}
	return strings.Join(list, ", ")
}

func frozen(t studyTable) studyTable {
	t.sql += "; vacuum freeze " + t.name
	return t
}

func numbered(first, last int) (columns []string) {
	for i := first; i <= last; i++ {
		columns = append(columns, fmt.Sprint("a", i))
	}
	return columns
}

// aggregate is a query that the engine runs word for word.
func aggregate(name, list, table, where string) studyQuery {
	sql := "select " + list + " from " + table + where
	return studyQuery{name, sql, engineScan{table, sql}}
}

// filter is a query that no row passes, so it makes no difference that the engine can only count them.
func filter(table, column, literal string) studyQuery {
	from := fmt.Sprintf(" from %s where %s = %s", table, column, literal)
	return studyQuery{table + "." + column, "select *" + from, engineScan{table, "select count(*)" + from}}
}

func filters(table string, columns []string, literal string) (queries []studyQuery) {
	for _, column := range columns {
		queries = append(queries, filter(table, column, literal))
	}
	return queries
}

// Studies returns the names of the studies.
func Studies() (names []string) {
	for _, s := range studies {
		names = append(names, s.id)
	}
	return names
}

func findStudy(name string) (study, error) {
	for _, s := range studies {
		if strings.EqualFold(name, s.id) {
			return s, nil
		}
	}
	return study{}, fmt.Errorf("there is no study %q for a server; choose from %s",
		name, strings.Join(Studies(), ", "))
}

// loadStudy adds the study's set-up, and its queries unless the user has brought some.
func (c *Comparison) loadStudy() results.Study {
	s := c.study
	described := results.Study{ID: "pg-" + s.id, Title: s.title}
	for _, t := range s.tables {
		rows := c.rowsOf(t)
		c.setup = append(c.setup, builtIn("table "+t.name, strings.ReplaceAll(t.sql, "{rows}", fmt.Sprint(rows))))
		described.Notes = append(described.Notes,
			fmt.Sprintf("Table %s has %s rows (published: --rows %d).", t.name, humanize.Comma(int64(rows)), t.published))
	}
	if len(c.Queries) == 0 {
		for _, q := range s.queries {
			c.queries = append(c.queries, query{builtIn("query "+q.name, q.sql), q.name, q.engine})
		}
	}
	return described
}

func (c *Comparison) rowsOf(t studyTable) int {
	if rows := cmp.Or(c.Rows, t.rows); rows > 0 {
		return rows
	}
	return lab.DefaultRows(t.like, c.session.Run.Host.LLCBytes)
}

func builtIn(name, sql string) *script.Script {
	s, err := script.Parse(name, sql)
	if err != nil {
		panic(err)
	}
	return s
}
