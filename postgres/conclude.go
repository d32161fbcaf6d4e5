package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// conclude adds what a reader needs to repeat the experiment, and to judge the lab by it.
func (w *queryWorkload) conclude(study *results.Study) {
	note := func(notes ...string) { study.Notes = append(study.Notes, notes...) }
	var runs []int
	for _, t := range w.trials {
		note(t.serverNotes()...)
		for _, q := range t.queries {
			runs = append(runs, q.runs)
		}
	}
	note(w.setupNotes()...)
	if w.Kit == "" { // A kit's text is not ours to post.
		note(w.queryNotes()...)
	}
	for _, t := range w.trials {
		note(t.isolationNotes()...)
	}
	if w.withEngine() && slices.Contains(w.caches, experiment.Hot) {
		note("The lab scans the server's own file, copied into transparent huge pages.")
		study.Findings = append(study.Findings, engineFindings(w.session.Run.Rows)...)
	}
	note("Figures, code paths and profiles are the mean of one run of a query. " +
		"Runs in a round: " + between("%d", slices.Min(runs), slices.Max(runs)) + ".")

	if len(w.queries) > 1 {
		run := w.session.Run
		var plans []results.Listing
		run.Warnings, plans = condenseWarnings(run.Warnings)
		study.Listings = append(study.Listings, plans...)
	}

	tables := int64(len(w.study.tables))
	if tables > 0 && w.arms[0].data.bytes/tables < w.session.Run.Host.LLCBytes {
		w.session.Warn("the study's tables fit the last-level cache, which hides the effects under study; use more --rows")
	}
}

// setupNotes say what all arms have in common, whatever the workload.
func (c *Comparison) setupNotes() []string {
	notes := []string{"Unless set otherwise: " + strings.Join(defaultSettings, ", ") + ", " + dataChecksums + "=off."}
	if slices.ContainsFunc(c.arms, func(a *arm) bool { return a.data.hasBaselineStatistics }) {
		notes = append(notes,
			"Tables with the same rows have the planner statistics of "+c.arms[0].name+" (see --own-statistics).")
	}
	return notes
}

// qualify adds the trial's cache state to a name, if there are several.
func (t *trial) qualify(name string) string {
	if len(t.caches) > 1 {
		return name + ", " + string(t.cache)
	}
	return name
}

func (t *trial) serverNotes() (notes []string) {
	for _, a := range t.arms {
		seen, ran := t.buffers[a]
		if !ran {
			continue
		}
		notes = append(notes, t.qualify(a.name)+": "+a.describeServer(seen))
	}
	return notes
}

// describeServer gives the settings that the arm's name does not, and the sizes of its data and buffers.
func (a *arm) describeServer(seen buffers) string {
	sizes := fmt.Sprintf("%s of data, %s of shared buffers on %d KiB pages.",
		humanize.IBytes(uint64(a.data.bytes)), seen.size, seen.pageSize>>10)
	return strings.Join(append(a.build.settings.shown(), sizes), ", ")
}

func (t *trial) isolationNotes() (notes []string) {
	for _, q := range t.queries {
		if q.isolated {
			notes = append(notes, "Query "+t.qualify(q.name)+": each run had a fresh server, on the data that the set-up left.")
		}
	}
	return notes
}

// queryNotes quotes the queries, or the first and last of a long series.
func (c *Comparison) queryNotes() (notes []string) {
	const maxQuoted, maxLength = 8, 200
	quoted := c.queries
	if len(quoted) > maxQuoted {
		quoted = []query{quoted[0], quoted[len(quoted)-1]}
	}
	for _, q := range quoted {
		var statements []string
		for _, statement := range q.Statements {
			statements = append(statements, statement.SQL)
		}
		sql := strings.Join(statements, "; ")
		// On one line, a comment would seem to run to the end.
		if len(sql) <= maxLength && !strings.Contains(sql, "--") {
			oneLine := strings.Join(strings.Fields(render.MaskSecrets(sql)), " ")
			notes = append(notes, fmt.Sprintf("Query %s: %s", q.name, oneLine))
		}
	}
	return notes
}

// between words a range, or the one number that both of its ends print as.
func between(format string, low, high any) string {
	return strings.Join(slices.Compact([]string{fmt.Sprintf(format, low), fmt.Sprintf(format, high)}), " to ")
}
