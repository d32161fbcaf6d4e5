// The fastest scan that we can write. It has no slot, interpreter or call per tuple.
//
// Most tuples of a table have one shape: the same header, so the same verdict on visibility
// and their columns at the same offsets. Those are taken in groups, a tuple to a vector lane
// (tuned_groups.h). A page of mixed shapes is sorted by shape first, and what is left over is
// taken alone (tuned_rows.c).
#pragma once

#include "scan.h"
#include "tuned_prefetch.h"

enum { GROUP = 8 };

// The word of a tuple header that holds its column count, flags, length and first null bits.
enum { SHAPE_WORD = 16 };

// An integer column, as bits of the aligned word that holds it.
struct field {
	size_t offset; // of the word, in the tuple
	uint64_t mask;
};

// The running sum of a field. Flipping the sign bit makes every value unsigned. Then a sum
// that wraps and a sum of the upper halves give the whole sum between them, with no carries.
struct field_sum {
	uint64_t wrapped[GROUP], upper[GROUP];
	struct field field;
	uint64_t sign;
	struct aggregate *aggregate;
};

// What the filter does to the tuples of a shape.
enum keep { KEEP_NONE, KEEP_ALL, KEEP_EQUAL, KEEP_TEXT };

struct shape {
	uint64_t header, header_mask; // a tuple has the shape if its SHAPE_WORD matches
	bool grouped;                 // whether the query can take such tuples in groups

	enum keep keep;
	struct field filter; // for KEEP_TEXT, only the offset of the first varlena
	uint64_t key;        // for KEEP_EQUAL
	int hops;            // for KEEP_TEXT, the varlenas to step over

	struct field_sum *sums, *sums_end;
	struct aggregate **counted; // every aggregate whose input is not NULL
	int counted_count;
	uint64_t kept; // tuples not yet added to the aggregates
};

// Line pointers of a page: its own, or a selection of them.
struct items {
	const uint8_t *page, *pointers;
	int count;
};

ALWAYS_INLINE uint32_t items_at(const struct items *items, int i)
{
	return load32(items->pointers + 4 * (size_t)i);
}

struct tuned;

// Takes groups off the end of GROUP or more items, and so up the page, while they have the shape.
typedef void scan_groups_fn(struct tuned *tuned, struct items *items);

struct tuned {
	struct scan *scan;
	int columns_read; // one past the last column that the query reads
	struct text key;  // of a text filter
	scan_groups_fn *scan_groups;
	struct shape shape;
	struct lookahead ahead;
};

ENGINE struct tuned *tuned_plan(struct scan *scan);
ENGINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                       uint32_t end);

// Takes up to GROUP tuples off the end of the items, one by one.
ENGINE void tuned_scan_rows(struct tuned *tuned, struct items *items);

// Changes to the shape of the first live tuple.
ENGINE void shape_adopt(struct tuned *tuned, const struct items *items);

// Moves what the groups have gathered to the aggregates.
ENGINE void shape_flush(struct shape *shape);
