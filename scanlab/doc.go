// Package scanlab answers queries from the files of PostgreSQL tables, with the
// scan engine that cacheprof's lab studies.
//
// Parse the table's columns into a [Schema] and a [Query] over them, then call
// [ScanFile] with a [Variant]. The variants differ only in how they wait for memory.
//
// The file may be damaged, or no table's at all: every page is checked before
// the engine, which is C, reads it.
package scanlab
