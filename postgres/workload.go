package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// A workload is a kind of work on which the arms are timed. Comparison.Run calls its methods in this order.
type workload interface {
	// readFiles reads the user's files, before anything has been set up.
	readFiles() error
	// load runs once for each dataset, on the set-up's server and before the set-up's scripts.
	load(context.Context, *cluster.Server) error
	// declare adds the trials, once every arm has its cluster.
	declare(*experiment.Experiment) error
	// conclude adds notes and findings, once the rows have been judged.
	conclude(*results.Study)
}

// A preparer is a workload with more to do between the set-up and declare.
type preparer interface {
	prepare(context.Context) error
}

// chooseWorkload returns the workload that the options ask for. Its errors are mistakes in the command line.
func (c *Comparison) chooseWorkload() (workload, error) {
	switch {
	case c.study.id == tpchStudy.id || c.Kit != "":
		return newTPCHWorkload(c)
	case c.Study == "" && c.Rows != 0:
		return nil, errors.New("--rows sizes the tables of a --study; your own get their size from --setup")
	case len(c.Recovery) > 0 || c.study.id == recoveryStudy.id:
		return newRecoveryWorkload(c)
	case len(c.Pgbench.Mixes) > 0:
		return newPgbenchWorkload(c)
	case c.sortsExternally():
		return newSortWorkload(c)
	case c.Study != "" || len(c.Queries) > 0:
		return newQueryWorkload(c)
	}
	return nil, fmt.Errorf("there is nothing to time; give --query FILE.sql, --pgbench SCRIPT, --recovery FILE.sql, "+
		"or --study with one of %s", strings.Join(Studies(), ", "))
}
