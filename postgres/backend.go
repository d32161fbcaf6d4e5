package postgres

import (
	"slices"
	"strconv"
	"time"

	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// A backend is the server process that runs one query for one round.
type backend struct {
	*server
	conn  *cluster.Conn
	query int

	// These come from the warm-up.
	output     output
	warmUpTime time.Duration
}

// plannable are the first words of the statements that have a plan.
var plannable = []string{"select", "with", "table", "values", "insert", "update", "delete", "merge", "execute"}

// warmUp runs the query once, unmeasured: the first run on a connection fills
// its caches and page tables. Only this run's rows are looked at, so that the
// client never holds up a timed one.
func (b *backend) warmUp(query *script.Script, state cache) error {
	if err := seed(b.conn); err != nil {
		return err
	}
	if state == cold {
		if err := b.arm.cluster.Evict(); err != nil {
			return err
		}
	}
	return b.conn.RunEach(query, func(statement script.Statement, send cluster.Send) error {
		if slices.Contains(plannable, statement.Verb) {
			explain := statement
			explain.SQL = "explain (costs off) " + statement.SQL
			if err := send(explain, b.output.addPlanLine); err != nil {
				return err
			}
		}
		start := time.Now()
		defer func() { b.warmUpTime += time.Since(start) }()
		if statement.Verb == "explain" { // Its rows may hold timings.
			return send(statement, nil)
		}
		return send(statement, b.output.addRow)
	})
}

// others returns the PIDs of the server's other processes: those that do I/O for queries, and the rest.
func (b *backend) others() (helpers, bystanders []int, err error) {
	rows, err := b.conn.Rows("select pid, backend_type from pg_stat_activity where pid <> pg_backend_pid()")
	for _, row := range rows {
		if pid, _ := strconv.Atoi(row[0]); row[1] == "io worker" {
			helpers = append(helpers, pid)
		} else {
			bystanders = append(bystanders, pid)
		}
	}
	return helpers, bystanders, err
}
