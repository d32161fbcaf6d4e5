package lab

import (
	"cmp"

	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// Input is the part of the options that shapes a study's trials.
type Input struct {
	// Quick asks for small data.
	Quick bool
	// Rows, if not 0, is the size of the data in the study's own unit.
	Rows int
	// Variants names the arms to run, the baseline first. None means the study's usual ones.
	Variants []string
	Heap     Heap
	// Scratch is the folder for temporary files. If it is empty, Run uses the output folder.
	Scratch string
	// Accounts, if set, is a server's file of the reset study's accounts, to use in place of built pages.
	Accounts string
	// CacheBytes is the last-level cache that one core can use, or 0 if unknown. Run sets it.
	CacheBytes int64
}

// Heap is the user's own relation, with the queries to run on it.
type Heap struct {
	// Path is the relation's file, described by the body of its CREATE TABLE or by its pg_attribute rows as JSON.
	Path, Columns, Attributes string
	Queries                   []string
}

func (h Heap) table() workload.Table {
	return workload.Table{Path: h.Path, Columns: h.Columns, Attributes: h.Attributes}
}

// MaxRows is beyond any host's memory, and far from overflowing a size.
const MaxRows = 1 << 40

// cacheMultiple is how many times the last-level cache the data must be, for the effects under study to show.
const cacheMultiple = 2

// hasDefaultSize reports whether the user left the size of the data to the lab.
func (in Input) hasDefaultSize() bool { return in.Rows == 0 && !in.Quick && in.Heap.Path == "" }

// table is one of the studies' tables, at the size that the user chose.
func (in Input) table(name string) workload.Table {
	return workload.Table{Name: name, Rows: in.Rows, Bytes: in.dataBytes()}
}

// dataBytes is the size to aim at without Rows: enough that a scan finds little of it in the cache.
func (in Input) dataBytes() int64 {
	const mib = 1 << 20
	if in.Quick {
		return 64 * mib
	}
	// Beyond 256 MiB a run gets long, so a very large cache gets a smaller multiple.
	cache := cmp.Or(in.CacheBytes, 64*mib)
	usual := min(max(4*cache, 128*mib), 256*mib)
	return min(max(usual, cache*5/2), 2048*mib)
}
