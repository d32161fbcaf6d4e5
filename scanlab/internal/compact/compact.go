// Package compact cleans heap pages up as the server does after deletes: pruning
// marks the dead tuples' line pointers, and defragmenting closes the gaps.
//
// It checks no bounds. Give it only whole pages that package workload built, with
// their tuples laid downward.
package compact

/*
#cgo CFLAGS: -O2 -fno-omit-frame-pointer -I${SRCDIR}/../engine
#include "compact.h"
*/
import "C"

import (
	"unsafe"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
)

// Delete commits the deletion of a tenth of the tuples of freshly built pages,
// the same ones every time, and returns how many.
func Delete(pages []byte) int64 {
	return int64(C.delete_tenth(first(pages), count(pages)))
}

// Prune marks the line pointers of deleted tuples dead, and returns how many
// tuples it judged. It visits them by falling address, unless upward is set.
// With prefetch, it first prefetches all of a page's tuple headers.
func Prune(pages []byte, upward, prefetch bool) int64 {
	return int64(C.prune_pages(first(pages), count(pages), C.bool(upward), C.bool(prefetch)))
}

// Defragment closes the gaps that pruning left, and returns how many tuples remain.
// With prefetch, it prefetches each tuple as it reads the line pointer, before it moves any.
func Defragment(pages []byte, prefetch bool) int64 {
	return int64(C.defragment_pages(first(pages), count(pages), C.bool(prefetch)))
}

func first(pages []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(pages)) }
func count(pages []byte) C.int      { return C.int(len(pages) / heap.PageSize) }
