package engine

// #include "scan.h"
import "C"

import (
	"maps"
	"slices"
)

// Stream is the variant that only reads every cache line of the table, and so has no answer.
const Stream = "stream"

// variants has each way to scan: its code in C, and how many tuples ahead it prefetches unless told.
var variants = map[string]struct {
	code     uint32
	distance int
}{
	// Package scanlab describes these.
	"baseline":         {code: C.VARIANT_BASELINE},
	"prefetch":         {code: C.VARIANT_PREFETCH, distance: 1},
	"reorder":          {code: C.VARIANT_REORDER},
	"reorder+prefetch": {code: C.VARIANT_REORDER_PREFETCH, distance: 1},
	"early":            {code: C.VARIANT_EARLY, distance: 16},
	"lookahead":        {code: C.VARIANT_LOOKAHEAD},
	"tuned":            {code: C.VARIANT_TUNED},

	Stream:             {code: C.VARIANT_STREAM},
	"reorder-unrolled": {code: C.VARIANT_REORDER_UNROLLED},

	// These check each tuple for a serialization conflict, in the steps by which PostgreSQL 17 made that cheaper.
	"call-per-tuple":  {code: C.VARIANT_CALL_PER_TUPLE},
	"no-check":        {code: C.VARIANT_NO_CHECK},
	"hoisted":         {code: C.VARIANT_HOISTED},
	"specialised":     {code: C.VARIANT_SPECIALISED},
	"variable-flags":  {code: C.VARIANT_VARIABLE_FLAGS},
	"likely":          {code: C.VARIANT_LIKELY},
	"no-old-snapshot": {code: C.VARIANT_NO_OLD_SNAPSHOT},
}

// Variants returns the names of the ways to scan.
func Variants() []string { return slices.Sorted(maps.Keys(variants)) }

// MaxDistance is the furthest that a variant can prefetch: a page has no more tuples.
const MaxDistance = C.MAX_ITEMS

// WidestVectors returns the number of this CPU's widest vector instruction set. It has every lower one too.
func WidestVectors() int { return int(C.widest_vectors()) }
