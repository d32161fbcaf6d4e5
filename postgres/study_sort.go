package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/results"
)

// publishedSorts holds the means of three sorts of each size, each with 1 GB of maintenance_work_mem.
var publishedSorts = []struct {
	rows          int
	without, with float64
}{
	{50_000_000, 82.1, 75.8},
	{100_000_000, 188.5, 174.3},
	{250_000_000, 535, 517},
	{500_000_000, 1118, 1073},
}

var (
	// Like gensort's ASCII records, a row has 100 bytes, of which the key is 10 printable characters.
	gensort = frozen(studyTable{name: "gensort", rows: 3_000_000, published: publishedSorts[0].rows, sql: `
		create table gensort as select ` + printableKey(10) + ` as key, lpad(n::text, 90, '0') as payload
		from generate_series(1::int8, {rows}) n`})

	sortStudy = study{
		id: "sort", title: "CREATE INDEX with an external sort",
		tables:  []studyTable{gensort},
		queries: []studyQuery{{name: "create-index", sql: "create index on gensort (key)"}},
	}
)

// printableKey returns an expression for random characters from space to tilde, made from the row number n.
// They come from a hash, because random() gives other numbers from PostgreSQL 15 on.
func printableKey(length int) string {
	var characters []string
	for i := range length {
		hash := fmt.Sprintf("hashint8(n * %d + %d)", length, i)
		characters = append(characters, "chr(32 + ("+hash+" & 2147483647) % 95)")
	}
	return strings.Join(characters, " || ")
}

// A sortWorkload is the sort study's query, with too little memory and beside the published times.
type sortWorkload struct {
	workload
	c *Comparison
}

func newSortWorkload(c *Comparison) (workload, error) {
	queries, err := newQueryWorkload(c)
	return &sortWorkload{queries, c}, err
}

// sortsExternally reports whether the sort study's own query is run, which is meant to use temporary files.
func (c *Comparison) sortsExternally() bool { return c.study.id == sortStudy.id && len(c.Queries) == 0 }

// readFiles gives a table below the published sizes as much memory for each row as the smallest of them had.
// It uses ALTER SYSTEM, which the set-up's listing shows and which --set overrides.
func (w *sortWorkload) readFiles() error {
	const publishedKB, leastKB = 1 << 20, 1 << 10
	kB := min(max(publishedKB*w.c.rowsOf(gensort)/gensort.published, leastKB), publishedKB)
	memory := builtIn("sort memory", fmt.Sprintf("alter system set maintenance_work_mem = '%dkB'", kB))
	w.c.setup = slices.Insert(w.c.setup, 0, memory)
	return w.workload.readFiles()
}

// checkSort gives no result for runs that should have sorted externally, and wrote no temporary file.
func (t *trial) checkSort(b *backend) {
	if t.sortsExternally() && b.timed.tempBytes == 0 {
		b.cacheError = "should sort externally, but sorted in memory; use more --rows, or a smaller maintenance_work_mem"
	}
}

func (w *sortWorkload) conclude(study *results.Study) {
	w.workload.conclude(study)
	table := results.Table{
		Title:  "Published seconds of sorting on POWER7, with prefetching while runs are written",
		Header: []string{"rows", "without", "with", "change"},
	}
	beside := publishedSorts[0]
	for _, p := range publishedSorts {
		table.Rows = append(table.Rows, publishedRow(humanize.Comma(int64(p.rows)), p.without, p.with))
		if p.rows <= w.c.rowsOf(gensort) {
			beside = p
		}
	}
	study.Tables = append(study.Tables, table)
	study.Published = `Peter Geoghegan, "Memory prefetching while sequentially fetching from SortTuple array, ` +
		`tuplestore", 2015: means of three sorts on POWER7, with 1 GB of maintenance_work_mem. ` +
		"Any beside the arms are for " + humanize.Comma(int64(beside.rows)) + " rows."
	study.Notes = append(study.Notes, "Every run with a result wrote temporary files, so its sort was external.")
	w.c.setPublishedTimes(beside.without, beside.with)
}
