package scanlab

import (
	"context"
	"errors"
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
)

// A Relation is a table's files as PostgreSQL wrote them.
type Relation struct{ files *heap.Files }

// OpenRelation finds the file at path and its later segments, path.1, path.2 and so on.
// It keeps nothing open.
func OpenRelation(path string) (*Relation, error) {
	files, err := heap.FindFiles(path)
	if err != nil {
		return nil, err
	}
	return &Relation{files}, nil
}

// Pages returns the number of pages in all segments.
func (r *Relation) Pages() int { return r.files.Pages }

// Load reads and checks the relation. Memory must hold Pages pages.
func (r *Relation) Load(schema Schema, memory []byte) (*Table, error) {
	size := r.Pages() * PageSize
	if len(memory) < size {
		return nil, fmt.Errorf("a relation of %d bytes doesn't fit in %d", size, len(memory))
	}
	checker := heap.NewChecker(schema.columns)
	if err := r.files.Read(memory[:size], 0, checker); err != nil {
		return nil, err
	}
	return &Table{schema, engine.NewTable(memory[:size]), checker.Contents}, nil
}

// A Result is the outcome of ScanFile.
type Result struct {
	Answer    Answer   `json:"answer"`
	Pages     int      `json:"pages"`
	Tuples    int64    `json:"tuples"`    // visible ones
	Undecided int64    `json:"undecided"` // left out, because hint bits don't settle their visibility
	Warnings  []string `json:"-"`
}

// ScanFile answers a query from the relation at path, a few pages at a time.
func ScanFile(ctx context.Context, path string, query Query, variant Variant) (Result, error) {
	if variant == Stream {
		return Result{}, errors.New("variant stream only reads memory, and has no answer")
	}
	files, err := heap.FindFiles(path)
	if err != nil {
		return Result{}, err
	}
	scan, err := newScan(query, variant, Options{})
	if err != nil {
		return Result{}, err
	}
	checker := heap.NewChecker(query.parsed.Columns)

	const batch = 32 // pages, which stay in the cache between the check and the scan
	buffer := make([]byte, batch*PageSize)
	pages := engine.NewTable(buffer)
	for first := 0; first < files.Pages; first += batch {
		if ctx.Err() != nil {
			return Result{}, fmt.Errorf("interrupted at page %d of %d", first, files.Pages)
		}
		if err := files.Read(buffer, first, checker); err != nil {
			return Result{}, err
		}
		if err := checkDefaults(checker.Contents, query); err != nil {
			return Result{}, err
		}
		scan.engine.Run(pages, 0, min(batch, files.Pages-first))
	}
	answer, err := scan.Answer()
	if err != nil {
		return Result{}, err
	}
	return Result{answer, files.Pages, scan.Tuples(), scan.Undecided(), warnings(checker.Contents, query)}, nil
}
