package postgres

import (
	"slices"
	"strconv"
	"time"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// A backend is the server process behind one connection, which runs one query.
type backend struct {
	*server
	conn  *cluster.Conn
	query *trialQuery
	// connectedAt is where the cluster's writes stood before the query's first run.
	connectedAt writePosition

	warmUpTime  time.Duration
	warmUpReads int64 // counted only if the data is warm or cold

	// timed is the activity of the timed runs.
	timed activity
	// cacheError, if not empty, says how the data was not in the state asked for.
	cacheError string
}

// connect opens a connection of the query's own, so that what one query sets does not reach the next.
func (s *server) connect(q *trialQuery) (*backend, error) {
	conn, err := s.Connect()
	if err != nil {
		return nil, err
	}
	b := &backend{server: s, conn: conn, query: q}
	if err = conn.Exec(seedSQL); err == nil {
		b.connectedAt, err = readWritePosition(conn)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

// hasWritten reports whether the cluster has changed since the backend connected.
func (b *backend) hasWritten() (bool, error) {
	now, err := readWritePosition(b.conn)
	return now.movedFrom(b.connectedAt), err
}

// explain returns the statement that shows another's plan, if it has one.
func explain(statement script.Statement) (script.Statement, bool) {
	plannable := []string{"select", "with", "table", "values", "insert", "update", "delete", "merge", "execute"}
	statement.SQL = "explain (costs off) " + statement.SQL
	return statement, slices.Contains(plannable, statement.Verb)
}

// warmUp runs the query once, unmeasured: the first run on a connection fills its caches and page tables.
// Only this run's rows are looked at, so that the client never holds up a timed one.
func (b *backend) warmUp() (*output, error) {
	if b.cache == experiment.Hot {
		return b.runAndInspect()
	}
	before, err := readActivity(b.conn)
	if err != nil {
		return nil, err
	}
	if err := b.evictIfCold(); err != nil {
		return nil, err
	}
	out, err := b.runAndInspect()
	if err != nil {
		return nil, err
	}
	after, err := readActivity(b.conn)
	b.warmUpReads = after.since(before).reads
	return out, err
}

func (b *backend) runAndInspect() (*output, error) {
	out := output{major: b.conn.Major()}
	var plan cluster.TextRows
	err := b.conn.RunEach(b.query.Script, func(statement script.Statement, send cluster.Send) error {
		if explained, ok := explain(statement); ok {
			if err := send(explained, &plan); err != nil {
				return err
			}
		}
		start := time.Now()
		defer func() { b.warmUpTime += time.Since(start) }()
		if statement.Verb == "explain" { // Its rows may hold timings.
			return send(statement, cluster.Discard)
		}
		return send(statement, &out.answer)
	})
	out.plan = slices.Concat(plan...)
	return &out, err
}

// plan fills the backend's catalog caches without running the query. It stands in for warmUp, which would write.
func (b *backend) plan() {
	const maxStatements = 100
	statements := b.query.Statements
	for _, statement := range statements[:min(len(statements), maxStatements)] {
		if explained, ok := explain(statement); ok {
			_ = b.conn.Exec(explained.SQL) // It may need a table that an earlier statement makes.
		}
	}
}

func (b *backend) evictIfCold() error {
	if b.cache != experiment.Cold {
		return nil
	}
	return b.arm.cluster.Evict()
}

// otherProcesses returns the PIDs of the server's other processes: those that do I/O for queries, and the rest.
func (b *backend) otherProcesses() (ioWorkers, rest []int, err error) {
	rows, err := b.conn.Rows(asSuperuser + "select pid, backend_type from pg_stat_activity where pid <> pg_backend_pid()")
	for _, row := range rows {
		pid, _ := strconv.Atoi(row[0])
		if row[1] == "io worker" {
			ioWorkers = append(ioWorkers, pid)
		} else {
			rest = append(rest, pid)
		}
	}
	return ioWorkers, rest, err
}
