package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// noCheckpoints keeps checkpoints from starting by themselves. Each would add full-page images to the WAL,
// at a point that depends on the host's speed.
var noCheckpoints = []string{"checkpoint_timeout=1d", "max_wal_size=1TB"}

// A recoveryWorkload times the replay of the WAL that a script has written.
type recoveryWorkload struct {
	*Comparison
	script *script.Script
	name   string
	// logs has one for each dataset.
	logs map[*dataset]*writtenWAL
	// replays has an entry for each arm that has run.
	replays map[*arm]*replayHistory
}

// A writtenWAL is the script's WAL on one dataset, and the data that the script left.
type writtenWAL struct {
	cluster.WAL
	after *dataset
}

func newRecoveryWorkload(c *Comparison) (workload, error) {
	switch {
	case len(c.Queries) > 0 || len(c.Pgbench.Mixes) > 0 || len(c.Caches) > 0 || c.Runs != 0:
		return nil, errors.New("a replay of WAL cannot be combined with --query, --pgbench, --cache or --runs")
	case len(c.Recovery) > 0 && c.Study != "":
		return nil, errors.New("--recovery cannot be combined with --study; make its tables with --setup")
	case len(c.Recovery) > 1:
		return nil, errors.New("--recovery takes one file; put all the SQL into it")
	}
	return &recoveryWorkload{Comparison: c, logs: map[*dataset]*writtenWAL{}, replays: map[*arm]*replayHistory{}}, nil
}

func (w *recoveryWorkload) readFiles() (err error) {
	if w.Study != "" {
		w.loadUpdates()
	} else {
		w.name = nameAmong(w.Recovery, w.Recovery[0])
		if w.script, err = script.Read(w.Recovery[0]); err != nil {
			return err
		}
	}
	for _, statement := range w.script.Statements {
		w.otherSQL = append(w.otherSQL, statement.SQL)
	}
	return nil
}

func (w *recoveryWorkload) load(context.Context, *cluster.Server) error { return nil }

// prepare runs the script once for each dataset, and gives every arm a cluster that has yet to replay it.
func (w *recoveryWorkload) prepare(ctx context.Context) (err error) {
	var largestBytes int64
	for _, a := range w.arms {
		if err := a.cluster.Remove(ctx); err != nil {
			return a.wrap(err)
		}
		if w.logs[a.data] == nil {
			if w.logs[a.data], err = w.writeWAL(ctx, a); err != nil {
				return a.wrap(err)
			}
			w.compareWithBaseline(a)
		}
		log := w.logs[a.data]
		if a.cluster, err = log.Clone(ctx); err != nil {
			return a.wrap(err)
		}
		largestBytes = max(largestBytes, a.data.bytes, log.after.bytes)
	}
	for _, a := range w.arms {
		a.data.largestBytes = largestBytes
	}
	return nil
}

func (w *recoveryWorkload) writeWAL(ctx context.Context, a *arm) (log *writtenWAL, err error) {
	fmt.Fprintln(w.Progress, render.Escape("writing the WAL of "+w.name+" for "+a.name))
	inForce := slices.Concat(a.build.settings, a.shaping)
	config := cluster.Config{
		Defaults: slices.Concat(a.data.defaults(experiment.Hot), noCheckpoints, []string{"fsync=off"}),
		Settings: inForce.forServer(),
	}
	run := func(server *cluster.Server) error {
		return withConn(server, func(conn *cluster.Conn) error { return w.runScript(conn, a, inForce) })
	}
	log = &writtenWAL{}
	inspect := func(server *cluster.Server) (err error) {
		log.after, err = readLoggedTables(server)
		return err
	}
	if log.WAL, err = a.data.snapshot.WriteWAL(ctx, config, run, inspect); err != nil {
		return nil, err
	}
	// A commit, or what an idle server logs, is less than this.
	const minBytes = 1024
	if log.Bytes() < minBytes {
		return nil, fmt.Errorf("%s writes %d bytes of WAL, which leaves nothing to time; "+
			"give SQL that changes many rows, in tables that are neither unlogged nor temporary", w.script.Name, log.Bytes())
	}
	return log, nil
}

func (w *recoveryWorkload) runScript(conn *cluster.Conn, a *arm, inForce settings) error {
	if err := conn.Exec(seedSQL); err != nil {
		return err
	}
	if err := conn.Run(w.script); err != nil {
		return err
	}
	for _, warning := range conn.Warnings() {
		w.session.Warn(fmt.Sprintf("%s: %s warns: %s", w.script.Name, a.name, warning))
	}
	return inForce.checkInForce(conn, w.settingsReadBySQL)
}

// readLoggedTables returns the size of the data, and fingerprints of the tables that recovery does not empty.
func readLoggedTables(server *cluster.Server) (*dataset, error) {
	d := &dataset{tables: map[string]table{}}
	return d, withConn(server, func(conn *cluster.Conn) error {
		if err := conn.Exec("set statement_timeout = 0; set role none; set search_path = pg_catalog"); err != nil {
			return err
		}
		names, err := conn.Column("select c.oid::regclass from " + userRelations +
			" and c.relkind in ('r', 'm') and c.relispopulated and c.relpersistence = 'p'")
		if err != nil {
			return err
		}
		for _, name := range names {
			d.tables[name] = table{}
		}
		if err := conn.Scan(dataBytesSQL, &d.bytes); err != nil {
			return err
		}
		return d.fingerprintTables(conn)
	})
}

// compareWithBaseline warns if an arm has other work to replay. That may be the very change under test.
func (w *recoveryWorkload) compareWithBaseline(a *arm) {
	const tolerance = 0.005
	baseline := w.arms[0]
	log, base := w.logs[a.data], w.logs[baseline.data]
	if change := float64(log.Bytes())/float64(base.Bytes()) - 1; math.Abs(change) > tolerance {
		w.session.Warn(fmt.Sprintf("%s wrote %+.1f%% of WAL against %s, so the times compare those two logs, "+
			"and not only the code that replays them", a.name, 100*change, baseline.name))
	}
	if name := firstDifference(log.after, base.after); name != "" {
		w.session.Warn(fmt.Sprintf("between %s and %s, %s left different rows in table %s",
			a.name, baseline.name, w.script.Name, name))
	}
}

// firstDifference names a table that only one of two datasets has, or that has other rows in each. It may be empty.
func firstDifference(a, b *dataset) string {
	if names := slices.Concat(a.differingTables(b), b.differingTables(a)); len(names) > 0 {
		return names[0]
	}
	return ""
}

func (w *recoveryWorkload) declare(e *experiment.Experiment) error {
	if w.Study == "" {
		e.Study.ID, e.Study.Title = "recovery", "Replay of WAL on PostgreSQL servers"
	}
	t := experiment.Trial{Measure: w.measure, Profile: w.profile, Unit: "run", UnitsPerProfile: 1}
	for _, a := range w.arms {
		t.Arms = append(t.Arms, experiment.Arm{Name: a.name, Params: map[string]string{"recovery": w.name}})
		t.Bytes = max(t.Bytes, a.data.memory(experiment.Hot)+a.data.bytes+w.logs[a.data].Bytes())
	}
	e.Trials = append(e.Trials, t)
	return nil
}

func (w *recoveryWorkload) conclude(study *results.Study) {
	note := func(notes ...string) { study.Notes = append(study.Notes, notes...) }
	for _, a := range w.arms {
		if h := w.replays[a]; h != nil {
			note(fmt.Sprintf("%s: %s Each run replayed %s of WAL, from %v to %v.", a.name, a.describeServer(h.buffers),
				humanize.IBytes(uint64(w.logs[a.data].Bytes())), h.first, h.last))
		}
	}
	note(w.setupNotes()...)
	note("The WAL was written with " + strings.Join(noCheckpoints, ", ") + " and full_page_writes=on, unless set " +
		"otherwise. Each run is a crash recovery of the set-up's data, with the data and the WAL in the page cache " +
		`and shared buffers empty. Figures are the startup process's, from "redo starts" to "redo done".`)
	var commands []string
	for _, statement := range w.script.Statements {
		commands = append(commands, commandText(statement))
	}
	study.Listings = append(study.Listings, quote("SQL that wrote the WAL", commands))
	if w.Study != "" {
		w.concludeStudy(study)
	}
}
