package workload

// A Table is one of the studies' tables, or else a server's.
type Table struct {
	// Name is large, t, t2, text8, wide or accounts.
	Name string
	// Rows is its size. If that is 0, it has as many as fill Bytes.
	Rows  int
	Bytes int64
	// Thawed leaves the pages as after a first read, with hint bits but never vacuumed. Table large always is.
	Thawed bool
	// Upward lays the tuples at rising addresses, where the server lays them at falling ones.
	Upward bool

	// Path is a server's file, described by the body of its CREATE TABLE or by its pg_attribute rows as JSON.
	Path, Columns, Attributes string
}

// Scans are sequential scans, which all have the same number of queries.
type Scans struct{ Arms []Scan }

// A Scan runs each of its queries once over a table.
type Scan struct {
	Table   Table
	Queries []string
	// Variant is one of those in scanlab/internal/engine/variant.go.
	Variant string
	// Distance, if not 0, is how many tuples ahead the variant prefetches.
	Distance int
	// Skip makes a count(*) skip its tuples, as OFFSET does, in place of aggregating them.
	Skip bool
	// Between is how many bytes of other memory to read after each skipped tuple, as a join reads its inner side.
	Between int64
}

// Compactions clean up the accounts table, after a tenth of it was deleted.
type Compactions struct {
	Accounts Table
	// Defragment closes the gaps in pruned pages. Without it, the work is the pruning.
	Defragment bool
	Arms       []Compaction
}

// A Compaction may prefetch the tuples, and may prune them by rising address.
type Compaction struct{ Prefetch, Upward bool }

// Walks read memory in the patterns that a scan of heap pages makes.
type Walks struct {
	Bytes int64
	Arms  []Walk
}

// A Walk says where the tuples are and how they are read.
type Walk struct {
	Order Order
	// Stride is the mean distance between tuples, in bytes.
	Stride int
	// Spread is how far each distance may be from Stride, as a share of it below 1.
	Spread float64
	// Lines is how many cache lines of each tuple are read, always forward.
	Lines int
	// Distance is how many tuples ahead to prefetch those lines, or 0 for no prefetching.
	Distance int
}

// An Order is a walk's way through the tuples.
type Order string

const (
	// Forward visits each page's tuples by rising address.
	Forward Order = "forward"
	// Backward visits them by falling address, as the server does. Pages still rise.
	Backward Order = "backward"
	// Shuffled visits the tuples of many pages at random, which no prefetcher can follow.
	Shuffled Order = "shuffled"
)

// Reads count the rows of table wide in a file, through a buffer pool.
type Reads struct {
	Wide    Table
	Cache   Cache
	Scratch Scratch
	// Arms are readers from scanlab/internal/readahead.
	Arms []string
}

// A Cache is where a scan finds its pages.
type Cache string

// The caches.
const (
	Cold Cache = "cold" // on the disk
	Warm Cache = "warm" // in the kernel's page cache
	Hot  Cache = "hot"  // in the pool
)

// ReadCalls is the count of system calls in the outcome of Reads.
const ReadCalls = "read-calls"

// Resets run a query on pgbench's tables, over a region allocator.
type Resets struct {
	Accounts int
	// Path, if set, is a server's file of the same accounts, to use in place of built pages.
	Path  string
	Query ResetQuery
	// Arms are variants from scanlab/internal/reset.
	Arms []string
}

// A ResetQuery is work to do on pgbench's tables.
type ResetQuery int

const (
	// Join sums and averages the accounts' balances by branch, with a hash join
	// and a hash aggregate. It resets a region seven times a row, and hardly allocates.
	Join ResetQuery = iota
	// Select formats every account for a client. It resets once a row, and allocates five times.
	Select
)

const (
	// BalanceSQL is an account's balance, as an expression over its aid.
	BalanceSQL = "(aid - 1)::int8 * 7919 % 10007 - 5000"
	// Clearings is the count of resets that cleared the free lists, in the outcome of Resets.
	Clearings = "clearings"
)

// Sorts are external sorts of index tuples.
type Sorts struct {
	Rows int
	// RunRows is how many the sort has memory for, up to the published 1 GB.
	RunRows int
	Scratch Scratch
	// Arms say whether each prefetches as it writes a run.
	Arms []bool
}

// WriteTime is the time that went on writing runs, in the outcome of Sorts.
const WriteTime = "write-time"
