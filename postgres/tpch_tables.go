package postgres

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// A kitTable is one of the tables that the generators fill.
type kitTable struct {
	name string
	// columns are in the order of the generators' fields.
	columns []string
	key     string
	// references are the foreign keys, as "COLUMNS:TABLE". indexes cover those that the key does not start with.
	references, indexes []string
}

func columnList(text string) []string {
	return strings.Split(strings.Join(strings.Fields(text), " "), ", ")
}

// kitTables has each table after those that it refers to.
var kitTables = []kitTable{{
	name: "region", key: "r_regionkey",
	columns: columnList(`r_regionkey int4, r_name char(25), r_comment text`),
}, {
	name: "nation", key: "n_nationkey",
	columns:    columnList(`n_nationkey int4, n_name char(25), n_regionkey int4, n_comment text`),
	references: []string{"n_regionkey:region"}, indexes: []string{"n_regionkey"},
}, {
	name: "supplier", key: "s_suppkey",
	columns: columnList(`s_suppkey int4, s_name char(25), s_address text, s_nationkey int4, s_phone char(15),
		s_acctbal numeric(15,2), s_comment text`),
	references: []string{"s_nationkey:nation"}, indexes: []string{"s_nationkey"},
}, {
	name: "customer", key: "c_custkey",
	columns: columnList(`c_custkey int4, c_name text, c_address text, c_nationkey int4, c_phone char(15),
		c_acctbal numeric(15,2), c_mktsegment char(10), c_comment text`),
	references: []string{"c_nationkey:nation"}, indexes: []string{"c_nationkey"},
}, {
	name: "part", key: "p_partkey",
	columns: columnList(`p_partkey int4, p_name text, p_mfgr char(25), p_brand char(10), p_type text, p_size int4,
		p_container char(10), p_retailprice numeric(15,2), p_comment text`),
}, {
	name: "partsupp", key: "ps_partkey, ps_suppkey",
	columns: columnList(`ps_partkey int4, ps_suppkey int4, ps_availqty int4, ps_supplycost numeric(15,2),
		ps_comment text`),
	references: []string{"ps_partkey:part", "ps_suppkey:supplier"}, indexes: []string{"ps_suppkey"},
}, {
	name: "orders", key: "o_orderkey",
	columns: columnList(`o_orderkey int8, o_custkey int4, o_orderstatus char(1), o_totalprice numeric(15,2),
		o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int4, o_comment text`),
	references: []string{"o_custkey:customer"}, indexes: []string{"o_custkey"},
}, {
	name: "lineitem", key: "l_orderkey, l_linenumber",
	columns: columnList(`l_orderkey int8, l_partkey int4, l_suppkey int4, l_linenumber int4,
		l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2),
		l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date,
		l_shipinstruct char(25), l_shipmode char(10), l_comment text`),
	references: []string{"l_orderkey:orders", "l_partkey, l_suppkey:partsupp"},
	indexes:    []string{"l_partkey, l_suppkey", "l_suppkey"},
}}

func (t kitTable) createSQL() string {
	return fmt.Sprintf("create table %s (%s not null)", t.name, strings.Join(t.columns, " not null, "))
}

// finishSQL follows the rows. The foreign keys are there for the planner's estimates, so they are not checked.
func (t kitTable) finishSQL() []string {
	statements := []string{fmt.Sprintf("alter table %s add primary key (%s)", t.name, t.key)}
	for _, reference := range t.references {
		columns, other, _ := strings.Cut(reference, ":")
		statements = append(statements,
			fmt.Sprintf("alter table %s add foreign key (%s) references %s not valid", t.name, columns, other))
	}
	for _, columns := range t.indexes {
		statements = append(statements, fmt.Sprintf("create index on %s (%s)", t.name, columns))
	}
	return append(statements, "vacuum (freeze, analyze) "+t.name)
}

// copyFile adds a file's rows to the table, and returns their number.
// This process reads the file, because the server's user may not be allowed to.
func (t kitTable) copyFile(conn *cluster.Conn, path string) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	rows, err := t.readRows(file)
	if err != nil || rows == nil {
		return 0, err
	}
	sql := fmt.Sprintf(`copy %s from stdin (format csv, delimiter '%s', null '\N')`, t.name, rows.delimiter)
	return conn.Copy(sql, rows)
}

// A rowReader gives a generator's rows as COPY takes them: without header, blank lines or a delimiter at the end.
type rowReader struct {
	lines     *bufio.Scanner
	delimiter []byte
	columns   int
	pending   bytes.Buffer
}

// firstField matches a key, which is a number, or the name of one in a header, and then the delimiter.
var firstField = regexp.MustCompile(`^"?(?:(\d+)|\w+)"?([|,;\t])`)

// readRows takes the delimiter from the first line. It returns nil for a file that has no line.
func (t kitTable) readRows(file io.Reader) (*rowReader, error) {
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	r := &rowReader{lines: lines, columns: len(t.columns)}
	if !r.nextLine() {
		return nil, lines.Err()
	}
	match := firstField.FindStringSubmatch(lines.Text())
	if match == nil {
		return nil, fmt.Errorf("its first line is neither a row of %s nor a header; generate the file again", t.name)
	}
	r.delimiter = []byte(match[2])
	if isRow := match[1] != ""; isRow {
		r.pending.Write(r.row())
		r.pending.WriteByte('\n')
		return r, nil
	}

	var names []string
	for _, column := range t.columns {
		names = append(names, strings.Fields(column)[0])
	}
	header := strings.ToLower(strings.ReplaceAll(string(r.row()), `"`, ""))
	if !slices.Equal(strings.Split(header, match[2]), names) {
		return nil, fmt.Errorf("its header does not name the columns %s, in that order", strings.Join(names, ", "))
	}
	return r, nil
}

// nextLine moves to the next line that is not blank.
func (r *rowReader) nextLine() bool {
	for r.lines.Scan() {
		if len(bytes.TrimSpace(r.lines.Bytes())) > 0 {
			return true
		}
	}
	return false
}

// row returns the current line, without the | that dbgen writes after the last field.
func (r *rowReader) row() []byte {
	line := r.lines.Bytes()
	if r.delimiter[0] != '|' || bytes.Count(line, r.delimiter) < r.columns {
		return line
	}
	return bytes.TrimSuffix(line, r.delimiter)
}

func (r *rowReader) Read(p []byte) (int, error) {
	for r.pending.Len() < len(p) && r.nextLine() {
		r.pending.Write(r.row())
		r.pending.WriteByte('\n')
	}
	if err := r.lines.Err(); err != nil {
		return 0, err
	}
	return r.pending.Read(p)
}
