package lab

import (
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/internal/reset"
)

// This file has what package postgres needs, to run a study's work on a real server and in the lab side by side.

// A ResetQuery is a query of the reset study, and the index of its trial.
type ResetQuery = reset.Query

// The queries of the reset study.
const (
	ResetJoin   = reset.Join
	ResetSelect = reset.Select
)

// BalanceSQL is the balance of an account in the reset study, as an expression over its aid.
const BalanceSQL = reset.BalanceSQL

// Trials returns a study's trials, without profiles, for another experiment to measure in its own rounds.
func Trials(study string, o Options) (trials []experiment.Trial, err error) {
	runs, err := prepare(study, o)
	for _, r := range runs {
		for _, t := range r.chosen {
			trials = append(trials, r.experimentTrial(t, false))
		}
	}
	return trials, err
}

// DefaultRows returns the rows that the lab gives one of the studies' tables, for a last-level cache of that size.
func DefaultRows(table string, cacheBytes int64) int {
	source, err := Input{CacheBytes: cacheBytes}.table(table).Open()
	if err != nil {
		panic(err)
	}
	return source.Rows
}
