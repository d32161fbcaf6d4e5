package scanlab

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// Options adjust a scan. The zero value is right for timing a variant.
type Options struct {
	// Distance is how many tuples ahead Prefetch, ReorderPrefetch and Early
	// prefetch. Zero means 1, or 16 for Early.
	Distance int
	// TimeLoads, from Table.Calibrate, makes the scan time a sample of its
	// loads. That slows it, so its own time then means nothing.
	TimeLoads Threshold
	// Skip makes a count(*) skip its tuples, as OFFSET does, in place of aggregating them.
	Skip bool
	// Between is memory to read after each skipped tuple, as a join reads its inner side.
	Between []byte
}

// A Scan runs one query in one variant, and adds up what it finds.
// It is not safe for concurrent use.
type Scan struct {
	table   *Table
	query   Query
	variant Variant
	engine  *engine.Scan
}

// NewScan plans a query, which must have been parsed for the table's schema.
func NewScan(table *Table, query Query, variant Variant, options Options) (*Scan, error) {
	if !query.isOver(table.schema) {
		return nil, errors.New("the query was not parsed for this table's columns")
	}
	if err := checkDefaults(table.contents, query); err != nil {
		return nil, err
	}
	scan, err := newScan(query, variant, options)
	if err != nil {
		return nil, err
	}
	scan.table = table
	return scan, nil
}

func newScan(query Query, variant Variant, options Options) (*Scan, error) {
	settings, ok := variantOptions[variant]
	switch {
	case !ok:
		return nil, fmt.Errorf("unknown variant %q", variant)
	case len(query.parsed.Aggregates) == 0:
		return nil, errors.New("the query is not from ParseQuery")
	case options.Skip && (len(query.parsed.Aggregates) > 1 || query.parsed.Aggregates[0].Column != sql.Star):
		return nil, errors.New("only a lone count(*) can skip its tuples")
	case options.Distance < 0 || options.Distance > engine.MaxDistance:
		return nil, fmt.Errorf("a prefetch distance is 1 to %d tuples, not %d", engine.MaxDistance, options.Distance)
	}
	settings.Distance = cmp.Or(options.Distance, settings.Distance)
	settings.Skip, settings.Between = options.Skip, options.Between
	settings.Vectors = engine.WidestVectors()
	settings.Threshold = uint64(options.TimeLoads)
	return &Scan{query: query, variant: variant, engine: engine.NewScan(query.parsed, settings)}, nil
}

// Run scans the pages from first up to end, in one call into C. Ranges may come
// in any order. A variant that looks ahead may prefetch a few pages past end.
// Like slicing, Run panics if the range is not within the table.
func (s *Scan) Run(first, end int) { s.engine.Run(s.table.pages, first, end) }

// Answer returns the answer over the pages run so far, or nil for Stream.
// It fails if the filter met a value that only the server could read.
func (s *Scan) Answer() (Answer, error) {
	if s.variant == Stream {
		return nil, nil
	}
	totals, query := s.engine.Totals(), s.query.parsed
	if totals.Toasted > 0 {
		return nil, fmt.Errorf("%s has compressed or out-of-line (TOAST) values, which = can't compare; count and IS NULL work on them",
			query.Columns[query.Filter.Column].Label(query.Filter.Column))
	}
	return query.Row(totals.Aggregates), nil
}

// Tuples returns the number of visible tuples scanned so far, whether or not
// they passed the filter. Stream sees none.
func (s *Scan) Tuples() int64 { return s.engine.Totals().Tuples }

// Undecided returns the number of tuples left out so far, because their hint
// bits don't settle their visibility.
func (s *Scan) Undecided() int64 { return s.engine.Totals().Undecided }

// Reset forgets all that the scan has run, and the loads that it timed.
func (s *Scan) Reset() { s.engine.Reset() }
