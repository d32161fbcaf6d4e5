package results

import (
	"bytes"
	"fmt"
)

// The limits of a results file, far above what a run of every study makes.
const (
	maxBytes   = 64 << 20
	maxObjects = 1_000_000 // an empty object costs a hundred times more in memory than in the file
	maxRows    = 20_000
	maxCells   = 2_000_000

	cellsPerChart = 10 // a chart costs about this many columns
)

func checkBytes(data []byte) error {
	if len(data) > maxBytes {
		return tooLarge(maxBytes>>20, "MiB")
	}
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxObjects {
		return tooLarge(maxObjects, "objects and arrays")
	}
	return nil
}

// checkCells bounds the tables that r makes. They can be far larger than the
// file, since a name that one row has is a column for all the rows of its study.
func (r *Run) checkCells() error {
	if len(r.Rows) > maxRows {
		return tooLarge(maxRows, "rows")
	}
	rows, columns := map[string]int{}, map[[2]string]bool{}
	for _, row := range r.Rows {
		rows[row.Study]++
		columns[[2]string{row.Study, row.Placement}] = true
		addColumns(columns, row.Study, row.Metrics)
		addColumns(columns, row.Study, row.Params)
		addColumns(columns, row.Study, row.Published)
	}

	cells := 0
	for column := range columns {
		cells += rows[column[0]]
	}
	for _, study := range r.Studies {
		cells += rows[study.ID] * (len(study.Metrics) + cellsPerChart*len(study.Charts))
		for _, table := range study.Tables {
			cells += len(table.Header) * len(table.Rows)
		}
	}
	if cells > maxCells {
		return tooLarge(maxCells, "table cells")
	}
	return nil
}

func addColumns[V any](columns map[[2]string]bool, study string, byName map[string]V) {
	for name := range byName {
		columns[[2]string{study, name}] = true
	}
}

func tooLarge(limit int, what string) error {
	return fmt.Errorf("too large for a results file: the limit is %d %s", limit, what)
}
