package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/results"
)

// conclude adds what a reader needs to repeat the experiment, and to judge the lab by it.
func (c *Comparison) conclude(study *results.Study, trials []*trial) {
	for _, t := range trials {
		study.Notes = append(study.Notes, t.serverNotes()...)
	}
	study.Notes = append(study.Notes, "Unless set otherwise: "+strings.Join(quietSettings, ", ")+".")
	study.Notes = append(study.Notes, c.queryNotes()...)
	if tables := int64(len(c.study.tables)); tables > 0 && c.builds[0].data.bytes/tables < c.session.Run.Host.LLCBytes {
		c.session.Warn("the study's tables fit the last-level cache, which hides the effects under study; use more --rows")
	}
	var runs []int
	for _, t := range trials {
		runs = append(runs, t.runs...)
	}
	if c.withEngine() && slices.Contains(c.caches, hot) {
		study.Notes = append(study.Notes, "The lab scans the server's own file, copied into transparent huge pages.")
		study.Findings = append(study.Findings, engineFindings(c.session.Run.Rows)...)
	}
	study.Notes = append(study.Notes, fmt.Sprintf("Figures are the mean of one run of a query. Runs in a round: %s.",
		between("%d", slices.Min(runs), slices.Max(runs))))
}

func (t *trial) serverNotes() (notes []string) {
	for _, a := range t.arms {
		seen, ran := t.buffers[a]
		if !ran {
			continue
		}
		name := a.name
		if len(t.caches) > 1 {
			name += ", " + string(t.cache)
		}
		words := append([]string{a.build.version}, a.build.settings...)
		notes = append(notes, fmt.Sprintf("%s: %s, %s of data, %s of shared buffers on %d KiB pages.", name, strings.Join(words, ", "),
			humanize.IBytes(uint64(a.build.data.bytes)), seen.size, seen.pageSize>>10))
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
		if sql := strings.Join(statements, "; "); len(sql) <= maxLength && !strings.Contains(sql, "--") {
			notes = append(notes, fmt.Sprintf("Query %s: %s", q.name, strings.Join(strings.Fields(sql), " ")))
		}
	}
	return notes
}

// between words a range, or the one number that both of its ends print as.
func between(format string, low, high any) string {
	return strings.Join(slices.Compact([]string{fmt.Sprintf(format, low), fmt.Sprintf(format, high)}), " to ")
}
