package postgres

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// A queryWorkload times queries, each on one connection.
type queryWorkload struct {
	*Comparison
	// trials has one for each cache state.
	trials []*trial
}

// A query is what one row of the results times.
type query struct {
	*script.Script
	name string
	// engine, if not nil, is the same work for the lab.
	engine engineWork
}

func newQueryWorkload(c *Comparison) (workload, error) {
	if len(slices.Compact(slices.Sorted(slices.Values(c.Queries)))) < len(c.Queries) {
		return nil, errors.New("the same --query is given twice")
	}
	return &queryWorkload{Comparison: c}, nil
}

func (w *queryWorkload) readFiles() error { return w.readQueries(script.Read) }

// readQueries adds the queries that the user has named.
func (w *queryWorkload) readQueries(read func(path string) (*script.Script, error)) error {
	paths, err := queryFiles(w.Queries, w.Setup)
	if err != nil {
		return err
	}
	for _, path := range paths {
		s, err := read(path)
		if err != nil {
			return err
		}
		name := nameAmong(paths, path)
		if name == allQueries {
			return fmt.Errorf("%s is the name of the queries' geometric mean; rename %s", allQueries, path)
		}
		w.queries = append(w.queries, query{Script: s, name: name})
	}
	return nil
}

// nameAmong returns a file's name without folder and extension, or its path if that would not tell it from the others.
func nameAmong(paths []string, path string) string {
	stem := func(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
	sameStem := func(other string) bool { return other != path && stem(other) == stem(path) }
	if stem(path) == "" || slices.ContainsFunc(paths, sameStem) {
		return render.MaskSecrets(path)
	}
	return render.MaskSecrets(stem(path))
}

func (w *queryWorkload) load(context.Context, *cluster.Server) error { return nil }

func (w *queryWorkload) declare(e *experiment.Experiment) error {
	if len(w.queries) > 1 {
		e.MinRounds = minSetRounds
	}
	for _, state := range w.caches {
		t := newTrial(w.Comparison, state)
		declared := t.declare()
		if state == experiment.Hot && w.withEngine() {
			if err := t.addEngine(&declared); err != nil {
				return err
			}
			e.Study.Metrics = []string{results.NsPerTuple}
			e.Study.Arms = describeEngineArms()
		}
		w.trials = append(w.trials, t)
		e.Trials = append(e.Trials, declared)
	}
	return nil
}
