package postgres

import (
	"fmt"
	"strconv"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// userRelations selects the tables, indexes and TOAST tables that are not initdb's, as c.
const userRelations = `pg_catalog.pg_class c where c.oid >= 16384 and c.relkind in ('r', 'm', 'i', 't') and c.relpersistence <> 't'`

// data is what a set-up has left in a cluster.
type data struct {
	bytes  int64
	tables map[string]table // by name, as SQL would spell it
	// prewarm is the SQL that loads the data into shared buffers.
	prewarm string
}

type table struct {
	// file is relative to the data folder.
	file string
	// attributes holds its pg_attribute rows as JSON.
	attributes string
}

// survey readies the data for the rounds, and describes it.
func survey(conn *cluster.Conn) (d data, err error) {
	if d.prewarm, err = choosePrewarm(conn); err != nil {
		return d, err
	}
	// The first scan of a table writes hint bits. That is no part of any round.
	if _, err := conn.Rows(forEachTable(`execute format('select from only %s offset 1e18', t)`)); err != nil {
		return d, err
	}
	if err := conn.Scan("select coalesce(sum(pg_table_size(c.oid)), 0) from "+userRelations+" and c.relkind <> 't'", &d.bytes); err != nil {
		return d, err
	}
	rows, err := conn.Rows(`select c.oid::regclass, pg_relation_filepath(c.oid), (
		select json_agg(a) from (
			select attnum, attname, format_type(atttypid, atttypmod) as atttype, attlen, attalign from pg_attribute where attrelid = c.oid) a)
		from ` + userRelations + " and c.relkind = 'r'")
	d.tables = map[string]table{}
	for _, row := range rows {
		d.tables[row[0]] = table{file: row[1], attributes: row[2]}
	}
	return d, err
}

// forEachTable runs a PL/pgSQL statement with each table as t, and its number of pages as pages.
func forEachTable(statement string) string {
	return `do $$ declare t regclass; pages int8; begin
		for t, pages in select c.oid, pg_relation_size(c.oid) / current_setting('block_size')::int
			from ` + userRelations + ` and c.relkind <> 'i' and c.relispopulated
		loop ` + statement + `; end loop; end $$`
}

// prewarmByTID is for a build without contrib. A plain scan would not do, because that
// reads a large table through a small ring of buffers. Indexes are left to the warm-up.
var prewarmByTID = forEachTable(`execute format(
	'select from only %s where ctid = any (array(select (''('' || page || '',1)'')::tid from generate_series(0, %s) page)) offset 1e18',
	t, pages - 1)`)

func choosePrewarm(conn *cluster.Conn) (string, error) {
	available, err := conn.Rows("select from pg_available_extensions where name = 'pg_prewarm'")
	if err != nil || len(available) == 0 {
		return prewarmByTID, err
	}
	schema, err := conn.Rows(`create extension if not exists pg_prewarm;
		select extnamespace::regnamespace from pg_extension where extname = 'pg_prewarm'`)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("select %s.pg_prewarm(c.oid) from %s", schema[0][0], userRelations), nil
}

// bufferBytes is the size of shared buffers that keeps the data in a state.
func (d data) bufferBytes(state cache) int64 {
	const mib = 1 << 20
	if state == hot {
		return d.bytes + d.bytes/8 + 64*mib // with room for the catalogs, and for tables to grow
	}
	return min(max(d.bytes/4, mib), 128*mib)
}

func (d data) defaults(state cache) []string {
	return append([]string{"shared_buffers=" + strconv.FormatInt(d.bufferBytes(state)>>20, 10) + "MB"}, quietSettings...)
}
