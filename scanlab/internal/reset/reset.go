// Package reset runs queries over a region allocator, in variants that differ
// in how they reset a region that nothing has used.
package reset

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../engine
#include "plan.h"
*/
import "C"

import (
	"fmt"
	"maps"
	"runtime"
	"unsafe"

	_ "github.com/cacheprof/cacheprof/scanlab/internal/engine" // The C code calls the engine's.
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
)

// variants differ in when a reset skips clearing the region's free lists.
var variants = map[string]uint32{
	"always":    C.ALWAYS,    // never
	"flag":      C.FLAG,      // if no allocation has set a flag since the last reset
	"no-blocks": C.NO_BLOCKS, // if the region has never allocated
	"methods":   C.METHODS,   // while the region has a table of methods that use no free lists
	"keeper":    C.KEEPER,    // if the region has at most its first block, and that is empty
}

// callers names the C function that each site is in.
var callers = [C.SITES]string{
	C.SITE_SCAN:     "scan_relation",
	C.SITE_JOIN:     "hash_join",
	C.SITE_HASH:     "hash_join_key",
	C.SITE_BUCKET:   "scan_bucket",
	C.SITE_PAIR:     "project_pair",
	C.SITE_MATCH:    "match_group",
	C.SITE_FILL:     "fill_groups",
	C.SITE_RETRIEVE: "retrieve_groups",
}

// An Execution is one query in one variant.
type Execution struct {
	tables *Tables
	query  Query
	plan   *C.struct_plan
	rows   int // so far
}

// Start returns an execution that has done nothing yet.
func (t *Tables) Start(query Query, variant uint32) *Execution {
	e := &Execution{tables: t, query: query, plan: C.plan_new(variant, pages(t.accountPages), pages(t.branchPages))}
	runtime.AddCleanup(e, func(plan *C.struct_plan) { C.plan_free(plan) }, e.plan)
	return e
}

func pages(memory []byte) C.struct_pages {
	return C.struct_pages{first: (*C.uint8_t)(&memory[0]), count: C.uint32_t(len(memory) / heap.PageSize)}
}

// Run takes the accounts on the pages from first up to end through the query.
// Ranges may come in any order, and the one that completes the table ends the
// query. Like slicing, Run panics if the range is not within the table.
func (e *Execution) Run(first, end int) {
	defer runtime.KeepAlive(e)
	t := e.tables
	if first < 0 || first > end || end > t.Pages() {
		panic(fmt.Sprintf("pages [%d:%d] of a table of %d", first, end, t.Pages()))
	}
	if first == end {
		return
	}
	rows := min(end*accountsPerPage, t.rows) - first*accountsPerPage
	e.rows += rows
	C.plan_seek(e.plan, C.uint32_t(first), C.uint32_t(end))
	if e.query == Join {
		C.join_rows(e.plan, C.uint32_t(rows), e.rows == t.rows, C.uint32_t(t.branches()))
	} else {
		C.select_rows(e.plan, C.uint32_t(rows), e.rows == t.rows)
	}
}

// Check compares the answer with one that Go works out without the pages.
func (e *Execution) Check() error {
	defer runtime.KeepAlive(e)
	if e.query == Select {
		client, want := &e.plan.client, e.tables.expectedChecksum()
		if int(client.rows) != e.tables.rows || uint64(client.checksum) != want {
			return fmt.Errorf("select sent %d rows with checksum %#x, not %d with %#x",
				client.rows, client.checksum, e.tables.rows, want)
		}
		return nil
	}
	got := map[int64]group{}
	for _, g := range unsafe.Slice(e.plan.grouping.groups, e.plan.grouping.group_count) {
		got[int64(g.bid)] = group{int64(g.sum), float64(g.average)}
	}
	if want := e.tables.expectedGroups(); !maps.Equal(got, want) {
		return fmt.Errorf("the join gave sums and averages %v, not %v", got, want)
	}
	return nil
}

// Resets returns the calls of region_reset so far by the C function that made
// them, and how many of them all cleared the free lists.
func (e *Execution) Resets() (byCaller map[string]int64, clearings int64) {
	defer runtime.KeepAlive(e)
	byCaller = map[string]int64{}
	for site, count := range e.plan.counts {
		if count.resets > 0 {
			byCaller[callers[site]] = int64(count.resets)
		}
		clearings += int64(count.clearings)
	}
	return byCaller, clearings
}
