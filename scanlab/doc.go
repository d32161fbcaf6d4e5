// Package scanlab is the work that the lab studies: sequential scans of
// PostgreSQL heap pages, in variants that differ in how they wait for memory.
//
// A [Table] lives in memory that the caller gives, so the caller decides its
// NUMA node and page size. It is built from a [Spec], or loaded from a
// [Relation] that a server wrote. A [Scan] runs a [Query] over ranges of its
// pages, so that variants can take turns in short slices.
//
// The engine is C and checks no bounds: pages are checked once, as they are
// loaded. A table's memory must stay mapped and unchanged while it is in use.
package scanlab
