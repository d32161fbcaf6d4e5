package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

var studyQueries = []struct{ table, name, sql string }{
	{"large", "not-null", "select count(*) from large where c is not null"},
	{"large", "sums", "select sum(a), sum(b), sum(c) from large"},
	{"large", "sum-c", "select sum(c) from large"},
	{"t", "filter", "select count(*) from t where a = 0"},
	{"t", "count", "select count(*) from t"},
	{"t2", "first", "select count(*) from t2 where a = 0"},
	{"t2", "last", "select count(*) from t2 where a16 = 0"},
	{"text8", "first", "select count(*) from text8 where a1 = 'ZZZ'"},
	{"text8", "last", "select count(*) from text8 where a8 = 'ZZZ'"},
	{"accounts", "count", "select count(*) from accounts"},
	{"accounts", "sums", "select sum(aid), sum(bid), sum(abalance) from accounts"},
	{"accounts", "filler", "select count(*) from accounts where filler = ''"},
	{"wide", "count", "select count(*) from wide"},
}

// start builds a table in memory, and starts a job on it for each variant.
func start(t testing.TB, memory []byte, table workload.Table, query string, variants ...string) (plan workload.Plan, w workload.Workload, jobs []workload.Job) {
	t.Helper()
	var recipe engine.Scans
	for _, variant := range variants {
		recipe.Arms = append(recipe.Arms, engine.ScanArm{Table: table, Queries: []string{query}, Variant: variant})
	}
	plan, err := recipe.Plan()
	if err == nil {
		w, err = plan.Build(memory)
	}
	jobs = make([]workload.Job, len(variants))
	for i := 0; err == nil && i < len(jobs); i++ {
		jobs[i], err = w.Start(i)
	}
	if err != nil {
		t.Fatal(err)
	}
	return plan, w, jobs
}

func TestBuiltTablesGiveTheirAnswers(t *testing.T) {
	memory := make([]byte, 3<<20)
	for i, study := range studyQueries {
		table := workload.Table{Name: study.table, Bytes: int64(len(memory)), Unfrozen: i%2 == 0, Upward: i%3 == 0}
		plan, w, jobs := start(t, memory, table, strings.ReplaceAll(study.sql, "ZZZ", "XXX"), "baseline", "lookahead", "tuned")
		for arm, job := range jobs {
			var err error
			for slice := range w.Slices {
				err = errors.Join(err, job.Run(w.Slices-1-slice))
			}
			got, finishErr := job.Finish()
			if err := errors.Join(err, finishErr); err != nil || got.Answer != plan.Answer(arm) || got.Tuples != int64(plan.Rows) {
				t.Errorf("arm %d: got %+v (%v), want %s", arm, got, err, plan.Answer(arm))
			}
		}
	}
}

func TestAMissedSliceIsNoticed(t *testing.T) {
	_, _, jobs := start(t, make([]byte, 1<<20), workload.Table{Name: "t", Rows: 10}, "select count(*) from t", "tuned")
	if _, err := jobs[0].Finish(); err == nil || !strings.Contains(err.Error(), "saw 0 of 10") {
		t.Errorf("got %v", err)
	}
}
