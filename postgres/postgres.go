// Package postgres makes real PostgreSQL servers the arms of an experiment.
//
// Each arm, a build with some settings, has a scratch cluster. A round starts
// every arm's server under the placement, and then takes the queries one by
// one: it opens a warm connection to each server and runs the query on them in
// turn, again and again. A query that writes is isolated instead: each of its
// runs gets a fresh server, on a cluster restored to what the set-up left.
package postgres

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// Options describes a comparison, in the words of the command line.
type Options struct {
	experiment.Plan
	// Builds are [NAME=]PREFIX. None means the installed server.
	Builds []string
	// Set holds [BUILD:]NAME=VALUE, and Vary [BUILD:]NAME=VALUE,VALUE... for an arm with each value.
	Set, Vary []string
	// Study brings a set-up, with tables of Rows rows if that is not 0, and queries unless there are Queries.
	Study string
	Rows  int
	// Kit is the folder of generated data and queries for the study tpch.
	Kit string
	// Setup and Queries are the paths of SQL files. Queries may also be folders of them.
	Setup, Queries []string
	Pgbench        PgbenchOptions
	// Recovery holds the path of the SQL file whose WAL is replayed, if there is one.
	Recovery []string
	// Caches lists where the data is to be when a query starts: hot, warm or cold.
	Caches []string
	// Runs is how often a round runs each query. 0 means as often as fills timePerRound, and an isolated query once.
	Runs int
	// OwnStatistics leaves each arm the planner statistics of its own set-up, in place of the baseline's.
	OwnStatistics bool
	// User runs the servers, if this process is root's.
	User string
	// Progress is told of the steps before the rounds.
	Progress io.Writer
}

// A Comparison is ready to run, once.
type Comparison struct {
	Options
	workload workload
	builds   []*build
	arms     []*arm
	study    study // the zero study, if the user brings all the SQL
	caches   []experiment.Cache

	session *experiment.Session
	setup   []*script.Script
	queries []query
	// otherSQL is any other text of the user's that the servers run.
	otherSQL []string
	// settingsReadBySQL names the dotted settings that the set-up or a query reads.
	settingsReadBySQL []string
}

// New checks the options. Its errors are mistakes in the command line.
func New(o Options) (c *Comparison, err error) {
	c = &Comparison{Options: o}
	if o.Study != "" {
		if c.study, err = findStudy(o.Study); err != nil {
			return nil, err
		}
	}
	if c.workload, err = c.chooseWorkload(); err != nil {
		return nil, err
	}
	if c.caches, err = parseCaches(o.Caches, c.study.caches); err != nil {
		return nil, err
	}
	if c.builds, err = parseBuilds(o.Builds); err != nil {
		return nil, err
	}
	c.arms, err = parseArms(c.builds, o.Set, o.Vary)
	return c, err
}

// Run measures the workload into the session. It leaves no server and no cluster behind.
func (c *Comparison) Run(ctx context.Context, session *experiment.Session) (err error) {
	c.session = session
	described := results.Study{ID: "pg", Title: "Queries on PostgreSQL servers"}
	if c.Study != "" {
		described = c.loadStudy()
	}
	// A file may be a pipe that never ends, and a read cannot be interrupted, so it gets its own goroutine.
	read := make(chan error, 1)
	go func() { read <- c.readFiles() }()
	select {
	case <-ctx.Done():
		return experiment.ErrInterrupted
	case err = <-read:
	}
	if err := errors.Join(err, c.Check(), c.locateBuilds()); err != nil {
		return err
	}
	c.settingsReadBySQL = c.findSettingsReadBySQL()
	scratch, err := cluster.NewScratch(ctx, c.User)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	if slices.Contains(c.caches, experiment.Cold) && !scratch.CanEvict() {
		return errors.New("the scratch folder's file system keeps its files in memory, so nothing can be cold; " +
			"set TMPDIR to a folder on a disk, or choose --cache hot,warm")
	}
	err = c.makeClusters(ctx, scratch)
	if p, ok := c.workload.(preparer); ok && err == nil {
		err = p.prepare(ctx)
	}
	if ctx.Err() != nil {
		return experiment.ErrInterrupted
	} else if err != nil {
		return err
	}
	return c.measure(ctx, described)
}

func (c *Comparison) readFiles() error {
	for _, path := range c.Setup {
		s, err := script.Read(path)
		if err != nil {
			return err
		}
		c.setup = append(c.setup, s)
	}
	return c.workload.readFiles()
}

func (c *Comparison) measure(ctx context.Context, described results.Study) error {
	e := experiment.Experiment{Study: described, Plan: c.Plan}
	if err := c.workload.declare(&e); err != nil {
		return err
	}
	err := c.session.Measure(ctx, e)
	if run := c.session.Run; len(run.Rows) > 0 {
		run.Rows = append(run.Rows, geometricMeans(run.Rows)...)
		run.Judge()
		study := &run.Studies[0]
		c.describeBuilds(study)
		study.Listings = c.quoteSetup()
		c.workload.conclude(study)
	}
	return err
}
