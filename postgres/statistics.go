package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// statistics holds what ANALYZE found in one dataset, as SQL that gives another the same.
// ANALYZE takes a random sample that nothing can seed, so even identical builds would get different plans.
type statistics struct {
	// target is default_statistics_target. A dataset with another one is meant to have other statistics.
	target string
	// updates holds pairs of a table's name and a statement. The name is empty if the statement covers several tables.
	updates cluster.TextRows
}

// slotSQL yields the assignments to one of pg_statistic's five slots.
// Objects go by name, as OIDs may differ. An array's binary form is all that tells the type of its elements.
const slotSQL = `format(', stakind{n} = %s, staop{n} = %L::regoperator, stacoll{n} = %L::regcollation,
	stanumbers{n} = %L, stavalues{n} = array_in(%L, %L::regtype, -1)',
	stakind{n}, staop{n}::regoperator, stacoll{n}::regcollation, stanumbers{n}, stavalues{n},
	('x' || encode(substr(array_send(stavalues{n}), 9, 4), 'hex'))::bit(32)::int::oid::regtype)`

// The width of a column depends on how it is stored, so it is copied only to a table of the same size.
const statisticsSQL = `
	select case when not stainherit then coalesce(indrelid, starelid)::regclass::text end,
		format('update pg_statistic set stanullfrac = %L, stadistinct = %L,
				stawidth = case when pg_table_size(starelid) = %s then %s else stawidth end %s
			where starelid = to_regclass(%L) and staattnum = %s and stainherit = %L',
			stanullfrac, stadistinct, pg_table_size(starelid), stawidth, {slots}, starelid::regclass, staattnum, stainherit)
	from pg_statistic left join pg_index on indexrelid = starelid where starelid >= 16384
	union all
	select case when not relhassubclass then coalesce(indrelid, c.oid)::regclass::text end,
		format('update pg_class set reltuples = %L where oid = to_regclass(%L) and reltuples > 0', reltuples, c.oid::regclass)
	from pg_class c left join pg_index on indexrelid = c.oid where c.oid >= 16384 and reltuples > 0
		and relkind in ('r', 'm', 'p', 'i') and relnamespace <> 'pg_toast'::regnamespace`

const targetSQL = "show default_statistics_target"

func exportStatistics(conn *cluster.Conn) (s statistics, err error) {
	if err := conn.Scan(targetSQL, &s.target); err != nil {
		return s, err
	}
	var slots []string
	for n := 1; n <= 5; n++ {
		slots = append(slots, strings.ReplaceAll(slotSQL, "{n}", fmt.Sprint(n)))
	}
	s.updates, err = conn.Rows(strings.Replace(statisticsSQL, "{slots}", strings.Join(slots, " || "), 1))
	return s, err
}

// importInto overwrites a server's statistics, except those of the tables that hold other rows there.
// It reports whether there were any to overwrite.
func (s statistics) importInto(conn *cluster.Conn, differing []string) (imported bool, err error) {
	var target string
	if err := conn.Scan(targetSQL, &target); err != nil || target != s.target {
		return false, err
	}
	for _, update := range s.updates {
		table, sql := update[0], update[1]
		if slices.Contains(differing, table) || table == "" && len(differing) > 0 {
			continue
		}
		if err := conn.Exec(sql); err != nil {
			return imported, err
		}
		imported = true
	}
	return imported, nil
}
