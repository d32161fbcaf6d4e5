package postgres

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/results"
)

// recoveryStudy has no tables to list, because its thread does not give their size. loadUpdates makes one.
var recoveryStudy = study{id: "recovery", title: "Replay of the WAL of many small updates"}

const (
	defaultUpdates = 2_000_000

	// With this fillfactor, one update is enough to have a page pruned and defragmented at the next visit.
	countersSQL = `
		create table counters (id int4 primary key, n int4 not null) with (fillfactor = 85);
		insert into counters select id, 0 from generate_series(1, %d) id;
		vacuum (freeze, analyze) counters`
	// The rows are chosen by a hash, because random() gives other numbers from PostgreSQL 15 on.
	// Its lines are short enough for an e-mail.
	updatesSQL = `set synchronous_commit = off;
do $$ begin
  for i in 1..%[1]d loop
    update counters set n = n + 1
    where id = (hashint4(i) & 2147483647) %% %[1]d + 1;
    commit;
  end loop;
end $$`
)

func (w *recoveryWorkload) updates() int { return cmp.Or(w.Rows, defaultUpdates) }

// loadUpdates adds the study's table before the user's set-up, and the script that updates it.
func (w *recoveryWorkload) loadUpdates() {
	w.setup = slices.Insert(w.setup, 0, builtIn("table counters", fmt.Sprintf(countersSQL, w.updates())))
	w.name, w.script = "updates", builtIn("the updates", fmt.Sprintf(updatesSQL, w.updates()))
}

func (w *recoveryWorkload) concludeStudy(study *results.Study) {
	const master, patched = 44.98, 42.11
	study.Notes = append(study.Notes, fmt.Sprintf("Table counters has %s rows, and as many transactions each update one. "+
		"The thread does not give its own load.", humanize.Comma(int64(w.updates()))))
	study.Published = `David Rowley, "Prefetch the next tuple's memory during seqscans", April 2023: ` +
		"master, and a patch that prefetches tuples while a page is defragmented. " +
		"They are means of four replays on an AMD 3990X."
	study.Tables = append(study.Tables, results.Table{
		Title:  "Published seconds of replay, with prefetching in page defragmentation",
		Header: []string{"CPU", "master", "patched", "change"},
		Rows:   [][]string{publishedRow("AMD 3990X", master, patched)},
	})
	w.setPublishedTimes(master, patched)
	if w.arms[0].data.bytes < w.session.Run.Host.LLCBytes {
		w.session.Warn("the study's table fits the last-level cache, which hides the effects under study; use more --rows")
	}
}

// publishedRow is a row of a table of published times.
func publishedRow(name string, before, after float64) []string {
	return []string{name, fmt.Sprint(before), fmt.Sprint(after), fmt.Sprintf("%+.1f%%", 100*(after/before-1))}
}

// setPublishedTimes puts a patch's published seconds beside those of two builds.
// Arms that differ only in settings, or more than two, do not repeat such an experiment.
func (c *Comparison) setPublishedTimes(before, after float64) {
	if len(c.builds) != 2 || len(c.arms) != 2 {
		return
	}
	seconds := map[string]float64{c.arms[0].name: before, c.arms[1].name: after}
	for i := range c.session.Run.Rows {
		row := &c.session.Run.Rows[i]
		row.Published = map[string]results.Figure{results.Time: {Value: seconds[row.Arm], Unit: results.Seconds}}
	}
}
