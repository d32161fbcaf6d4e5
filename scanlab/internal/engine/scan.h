// What Go and the engine share: a table, a query over it, and the totals so far.
#pragma once

#include "buffer.h"
#include "context.h"

enum { VARLENA = -1 };

struct column {
	int16_t length; // or VARLENA
	uint8_t align;
	int32_t cached_offset;  // in the data of a tuple with no NULL before it; -1 if it varies
	const uint8_t *missing; // the value in tuples older than the column, or NULL
};

enum filter_kind {
	FILTER_NONE,
	FILTER_FALSE,
	FILTER_IS_NULL,
	FILTER_IS_NOT_NULL,
	FILTER_INTEGER,
	FILTER_TEXT,
	FILTER_PADDED_TEXT, // char(n), in which trailing blanks don't count
};

struct filter {
	enum filter_kind kind;
	int column;
	int64_t integer;     // within the range of the column
	const uint8_t *text; // a varlena with a four-byte header
	size_t text_length;  // without the header, or trailing blanks that don't count
};

enum aggregate_kind { COUNT_ROWS, COUNT_VALUES, SUM_VALUES };

struct aggregate {
	enum aggregate_kind kind;
	int column;     // -1 for COUNT_ROWS
	uint64_t count; // of the rows, or of the values that are not NULL
	__int128 sum;
};

enum variant {
	VARIANT_BASELINE,
	VARIANT_PREFETCH,
	VARIANT_REORDER,
	VARIANT_REORDER_PREFETCH,
	VARIANT_EARLY,
	VARIANT_LOOKAHEAD,
	VARIANT_REORDER_UNROLLED,
	VARIANT_CALL_PER_TUPLE,
	VARIANT_NO_CHECK,
	VARIANT_HOISTED,
	VARIANT_SPECIALISED,
	VARIANT_VARIABLE_FLAGS,
	VARIANT_LIKELY,
	VARIANT_NO_OLD_SNAPSHOT,
	VARIANT_TUNED,
	VARIANT_STREAM,
};

// VECTORS_BASE is what every CPU of the architecture has: SSE2, NEON or VSX.
enum vectors { VECTORS_BASE, VECTORS_AVX2, VECTORS_AVX512 };

struct scan {
	enum variant variant;
	enum vectors vectors;
	int distance; // in tuples, for the variants that prefetch tuples
	struct column *columns;
	int column_count;
	struct filter filter;
	struct aggregate *aggregates; // in column order
	int aggregate_count;

	// For a count(*), the executor can skip the tuples as OFFSET does, in place of aggregating.
	bool skip;
	const uint8_t *between; // read after each skipped tuple, as a join reads its inner side
	size_t between_bytes;

	uint64_t tuples;    // visible
	uint64_t undecided; // tuples whose hint bits don't settle their visibility
	uint64_t toasted;   // values that the filter could not compare
	uint64_t streamed;  // the sum of stream's loads, kept so that the compiler can't drop them

	struct context memory;
	void *plan; // the variant's own state
};

enum vectors widest_vectors(void);

// Prepares the variant, once Go has filled in the query. It must not use load.h's loads, because
// the timed copy has no sampler yet.
ENGINE void scan_plan(struct scan *scan);

// Adds the blocks from first up to end to the totals.
ENGINE void scan_pages(struct scan *scan, struct table table, uint32_t first, uint32_t end);
