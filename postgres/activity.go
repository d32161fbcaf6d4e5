package postgres

import "github.com/cacheprof/cacheprof/postgres/internal/cluster"

// activity is the server's own count of the work done on the user's tables and indexes.
type activity struct {
	// scanned counts the tuples that sequential scans returned, and fetched those that index scans took from tables.
	scanned, fetched int64
	// indexEntries counts what index scans returned. brinEntries is the part of it that came from BRIN indexes.
	indexEntries, brinEntries int64
	// accesses counts the requests for a page, and reads those that missed shared buffers.
	accesses, reads int64
	pages           int64
	tempBytes       int64
}

// activitySQL reads views, because the functions behind them differ between versions.
const (
	activitySQL = `select * from
		(select coalesce(sum(seq_tup_read), 0), coalesce(sum(idx_tup_fetch), 0) from pg_stat_all_tables ` + ofUser + `) t,
		(select coalesce(sum(idx_tup_read), 0), coalesce(sum(idx_tup_read) filter (where ` + isBRIN + `), 0)
			from pg_stat_all_indexes ` + ofUser + `) i,
		(select coalesce(sum(read + hit), 0), coalesce(sum(read), 0) from (
			select heap_blks_read, heap_blks_hit from pg_statio_all_tables ` + ofUser + ` union all
			select idx_blks_read, idx_blks_hit from pg_statio_all_indexes ` + ofUser + `) blocks (read, hit)) io,
		(select (` + dataBytesSQL + `) / current_setting('block_size')::int) size,
		(select temp_bytes from pg_stat_database where datname = current_database()) temp`

	ofUser = `where relid >= 16384 and schemaname !~ '^pg_(toast_)?temp_'`
	isBRIN = `indexrelid in (select c.oid from pg_class c join pg_am a on a.oid = c.relam where a.amname = 'brin')`
)

// readActivity returns the totals so far, with all that the connection itself has done.
func readActivity(conn *cluster.Conn) (a activity, err error) {
	flush := "select pg_stat_force_next_flush()"
	if conn.Major() < 15 {
		// These versions report at most every half second, to a process that takes a moment to publish it.
		flush = "select pg_sleep(0.55)"
	}
	if err := conn.Exec(asSuperuser + flush); err != nil {
		return a, err
	}
	err = conn.Scan(asSuperuser+activitySQL,
		&a.scanned, &a.fetched, &a.indexEntries, &a.brinEntries, &a.accesses, &a.reads, &a.pages, &a.tempBytes)
	return a, err
}

// since returns what has been added. A count that fell, because a table was dropped, becomes 0.
func (a activity) since(before activity) activity {
	// Some versions count each page added to a relation as read.
	added := max(a.pages-before.pages, 0)
	return activity{
		scanned:      max(a.scanned-before.scanned, 0),
		fetched:      max(a.fetched-before.fetched, 0),
		indexEntries: max(a.indexEntries-before.indexEntries, 0),
		brinEntries:  max(a.brinEntries-before.brinEntries, 0),
		accesses:     max(a.accesses-before.accesses, 0),
		reads:        max(a.reads-before.reads-added, 0),
		tempBytes:    a.tempBytes - before.tempBytes,
	}
}

// tuples is how many the scans went through.
func (a activity) tuples() int64 {
	// BRIN knows only pages, and reports ten entries for each. The tuples fetched from them are a true count.
	if a.brinEntries > 0 {
		return a.scanned + a.fetched
	}
	return a.scanned + a.indexEntries
}

// A writePosition moves when anything is written in a cluster.
type writePosition struct {
	// xid moves with every change to a row, also one that is rolled back or in an unlogged table.
	xid int64
	// lsn also moves with maintenance that needs no transaction, such as gin_clean_pending_list.
	lsn int64
	// sequences is a hash of the unlogged sequences, which move neither of the others.
	sequences int64
}

func readWritePosition(conn *cluster.Conn) (p writePosition, err error) {
	const sql = `select txid_snapshot_xmax(txid_current_snapshot()), pg_current_wal_insert_lsn() - '0/0',
		coalesce(sum(hashint8(pg_sequence_last_value(oid))), 0) from pg_class where relkind = 'S' and relpersistence = 'u'`
	err = conn.Scan(asSuperuser+sql, &p.xid, &p.lsn, &p.sequences)
	return p, err
}

func (p writePosition) movedFrom(before writePosition) bool {
	// Even an idle server logs a checkpoint, and the list of running transactions.
	const idleBytes = 512
	return p.xid != before.xid || p.sequences != before.sequences || p.lsn-before.lsn > idleBytes
}
