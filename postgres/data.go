package postgres

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

const (
	// userRelations selects the tables, indexes and TOAST tables that are not initdb's, as c.
	userRelations = `pg_class c where c.oid >= 16384 and c.relkind in ('r', 'm', 'i', 't') and c.relpersistence <> 't'`
	// dataBytesSQL leaves out TOAST tables and their indexes, which pg_table_size counts with the table.
	dataBytesSQL = `select coalesce(sum(pg_table_size(c.oid)), 0)::int8 from ` + userRelations + `
		and c.relnamespace <> 'pg_toast'::regnamespace`
)

// A dataset is what one run of the set-up has left. Several arms of a build may share it.
type dataset struct {
	snapshot *cluster.Snapshot
	bytes    int64
	// largestBytes is the size of the largest dataset of any arm. It sizes shared buffers, so that all arms get the same.
	largestBytes int64
	tables       map[string]table // by name, as SQL would spell it
	// prewarm is the SQL that loads the data into shared buffers. Without pg_prewarm it loads only the tables.
	prewarm    []string
	hasPrewarm bool
	// firstRandom is what random() gives after seedSQL. It tells apart the generators of different versions.
	firstRandom string
	// hasBaselineStatistics is true if its planner statistics were copied from the first arm's dataset.
	hasBaselineStatistics bool
}

type table struct {
	// file is relative to the data folder.
	file string
	// attributes holds its pg_attribute rows as JSON.
	attributes string
	// fingerprint is its number of rows and a hash of them. It is empty if there is only one dataset.
	fingerprint string
}

// survey readies the data for the rounds, and describes it.
// Each table is read in a transaction of its own, because there may not be enough locks for all.
func (d *dataset) survey(conn *cluster.Conn) error {
	if err := execGenerated(conn, scanUserTablesSQL); err != nil {
		return err
	}
	if err := d.choosePrewarm(conn); err != nil {
		return err
	}
	if err := conn.Scan(dataBytesSQL, &d.bytes); err != nil {
		return err
	}
	if err := conn.Scan("do $$ begin perform setseed(0.5); end $$; select random()", &d.firstRandom); err != nil {
		return err
	}
	rows, err := conn.Rows(`select c.oid::regclass, pg_relation_filepath(c.oid), (
		select json_agg(a) from (
			select attnum, attname, format_type(atttypid, atttypmod) as atttype, attlen, attalign
			from pg_attribute where attrelid = c.oid) a)
		from ` + userRelations + " and c.relkind in ('r', 'm') and c.relispopulated")
	d.tables = map[string]table{}
	for _, row := range rows {
		d.tables[row[0]] = table{file: row[1], attributes: row[2]}
	}
	return err
}

// The first scan of a table sets hint bits and prunes dead tuples. That must be no part of any round.
const (
	// From PostgreSQL 19, a read-only scan may also mark pages all-visible, which only the set-up should decide.
	// A scan with a locking clause is not read-only, and this one passes no row to be locked.
	scanUserTablesSQL = `select format('select from only %s where random() < 0 %s', c.oid::regclass,
			case when c.relkind = 'r' and c.relam in (select oid from pg_am where amname = 'heap') then 'for key share' end)
		from ` + userRelations + ` and c.relkind <> 'i' and c.relispopulated`
	// A query that pruned a catalog would write WAL, and so be taken for one that writes.
	scanCatalogsSQL = `select format('select count(*) from %s where random() < 0', oid::regclass)
		from pg_class where oid < 16384 and relkind in ('r', 't')`
)

// execGenerated runs the statements that a query returns, as psql's \gexec does.
func execGenerated(conn *cluster.Conn, generator string) error {
	statements, err := conn.Column(generator)
	if err != nil {
		return err
	}
	return conn.Exec(statements...)
}

const (
	// The extension goes into the one schema that a set-up cannot have dropped.
	prewarmSQL = `create extension if not exists pg_prewarm schema pg_catalog;
		select format($$select %s.pg_prewarm(c.oid, 'buffer', fork) from unnest(array['main', 'fsm', 'vm']) fork,
			` + userRelations + ` and pg_relation_size(c.oid, fork) > 0$$, extnamespace::regnamespace)
		from pg_extension where extname = 'pg_prewarm'`
	// A plain scan would not do, because that reads a large table through a small ring of buffers.
	prewarmByTIDSQL = `select format($$select from only %s
			where ctid = any (array(select ('(' || page || ',1)')::tid from generate_series(0, %s) page)) offset 1e18$$,
			c.oid::regclass, pg_relation_size(c.oid) / current_setting('block_size')::int - 1)
		from ` + userRelations + ` and c.relkind <> 'i' and c.relispopulated`
)

func (d *dataset) choosePrewarm(conn *cluster.Conn) error {
	err := conn.Scan("select exists (select from pg_available_extensions where name = 'pg_prewarm')", &d.hasPrewarm)
	if err != nil {
		return err
	}
	generator := prewarmByTIDSQL
	if d.hasPrewarm {
		generator = prewarmSQL
	}
	d.prewarm, err = conn.Column(generator)
	return err
}

// fingerprintTables gives each table a value that is the same wherever it holds the same rows.
func (d *dataset) fingerprintTables(conn *cluster.Conn) error {
	for name, t := range d.tables {
		rows, err := conn.Rows("select count(*), sum(hashtext(row(t.*)::text)) from only " + name + " t")
		if err != nil {
			return err
		}
		t.fingerprint = fmt.Sprint(rows)
		d.tables[name] = t
	}
	return nil
}

// differingTables lists the tables whose rows are not those of another dataset, in order.
func (d *dataset) differingTables(other *dataset) (names []string) {
	for name, t := range d.tables {
		if t.fingerprint != other.tables[name].fingerprint {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// bufferBytes is the size of shared buffers that keeps the data in a state.
func (d *dataset) bufferBytes(state experiment.Cache) int64 {
	const mib = 1 << 20
	if state == experiment.Hot {
		return d.largestBytes + d.largestBytes/8 + 64*mib // with room for the catalogs, and for tables to grow
	}
	return min(max(d.largestBytes/4, mib), 128*mib)
}

// memory is what a server needs to keep the data in a state.
func (d *dataset) memory(state experiment.Cache) int64 {
	if state == experiment.Warm {
		return d.bytes + d.bufferBytes(state)
	}
	return d.bufferBytes(state)
}

// defaults are the settings of a timed server, where the user gives no others.
func (d *dataset) defaults(state experiment.Cache) []string {
	return append([]string{"shared_buffers=" + strconv.FormatInt(d.bufferBytes(state)>>20, 10) + "MB"}, defaultSettings...)
}
