package scanlab

import (
	"context"
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
)

// A Result is the outcome of ScanFile.
type Result struct {
	Answer Answer `json:"answer"`
	Pages  int    `json:"pages"`
	// Tuples counts the visible ones, whether or not they passed the filter.
	Tuples int64 `json:"tuples"`
	// Undecided is 0: a tuple whose hint bits don't settle its visibility is an error.
	Undecided int64 `json:"undecided"`
	// Warnings is empty: any reason why the answer could differ from the server's is an error.
	Warnings []string `json:"-"`
}

// ScanFile answers a query from the table's file at path and its later segments,
// path.1, path.2 and so on. It holds only a few pages in memory at a time.
//
// Where the answer could differ from the server's, it returns an error that names the cause. To tell,
// it reads the control file, log and catalogs of the data directory that path is in, if there is one.
func ScanFile(ctx context.Context, path string, query Query, variant Variant) (Result, error) {
	variant, err := ParseVariant(string(variant))
	if err != nil {
		return Result{}, err
	}
	scan, err := engine.NewScan(query.parsed, engine.Options{Variant: string(variant)})
	if err != nil {
		return Result{}, err
	}
	files, err := heap.FindFiles(path)
	if err != nil {
		return Result{}, err
	}
	checker := heap.NewChecker(query.parsed.Columns)

	const batch = 32 // pages, which stay in the cache between the check and the scan
	buffer := make([]byte, batch*heap.PageSize)
	pages := engine.NewTable(buffer)
	// An empty table takes one turn too, for the checks.
	for first := 0; first < max(files.Pages, 1); first += batch {
		if err := ctx.Err(); err != nil {
			return Result{}, fmt.Errorf("interrupted at page %d of %d: %w", first, files.Pages, err)
		}
		if err := files.Read(buffer, first, checker); err != nil {
			return Result{}, err
		}
		if err := checker.CheckQuery(query.parsed); err != nil {
			return Result{}, err
		}
		scan.Run(pages, 0, min(batch, files.Pages-first))
	}
	answer, err := scan.Answer()
	if err != nil {
		return Result{}, err
	}
	return Result{Answer: Answer(answer), Pages: files.Pages, Tuples: scan.Totals().Tuples}, nil
}
