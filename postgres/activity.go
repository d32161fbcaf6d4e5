package postgres

import (
	"fmt"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// activity is the server's own account of the work done on the user's relations.
type activity struct {
	tuples, reads, pages int64
	tempBytes            int64
}

func readActivity(conn *cluster.Conn) (a activity, err error) {
	flush := "select pg_stat_force_next_flush()"
	if conn.Major() < 15 {
		// These report at most every half second, and to a process that takes a moment to publish it.
		flush = "select pg_sleep(0.55)"
	}
	if _, err := conn.Rows(flush); err != nil {
		return a, err
	}
	err = conn.Scan(`select
		coalesce(sum(pg_stat_get_tuples_returned(c.oid)), 0),
		coalesce(sum(pg_stat_get_blocks_fetched(c.oid) - pg_stat_get_blocks_hit(c.oid)), 0),
		coalesce(sum(pg_table_size(c.oid) / current_setting('block_size')::int) filter (where c.relkind <> 't'), 0),
		(select temp_bytes from pg_stat_database where datname = current_database())
		from `+userRelations, &a.tuples, &a.reads, &a.pages, &a.tempBytes)
	return a, err
}

func (a activity) since(before activity) activity {
	// Some versions count each page added to a relation as read.
	added := max(a.pages-before.pages, 0)
	return activity{tuples: a.tuples - before.tuples, reads: max(a.reads-before.reads-added, 0), tempBytes: a.tempBytes - before.tempBytes}
}

// surprises tells where the work did not find its data as planned.
func (a activity) surprises(state cache, sharedBuffers string) (all []string) {
	switch {
	case state == hot && a.reads > 0:
		all = append(all, "should be hot, but read from disk or the page cache; --set a larger shared_buffers than "+sharedBuffers)
	case state != hot && a.reads == 0:
		all = append(all, fmt.Sprintf("should be %s, but found all its pages in the %s of shared_buffers; use more data", state, sharedBuffers))
	}
	if state == hot && a.tempBytes > 0 {
		all = append(all, "should be hot, but spilled to temporary files; --set a larger work_mem")
	}
	return all
}
