// The fastest scan that we can write. It has no slot, interpreter or call per tuple.
//
// Most tuples of a table have one shape: the same header, so the same verdict on visibility
// and their columns at the same offsets. Those are taken in groups, a tuple to a vector lane
// (tuned_groups.h), and so is a mix of two shapes. A page of more is sorted by shape first, and
// what is left over is taken alone (tuned_rows.c).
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
	size_t reach;        // the offset of the last word that a group reads
	int hops;            // for KEEP_TEXT, the varlenas to step over

	struct field_sum *sums, *sums_end;
	struct aggregate **counted; // every aggregate whose input is not NULL
	int counted_count;
	uint64_t kept; // tuples not yet added to the aggregates
};

// Whether the shape's loads are safe on a tuple of another. To hop over its texts is not.
ALWAYS_INLINE bool shape_pairs(const struct shape *shape)
{
	return shape->grouped && shape->keep != KEEP_TEXT;
}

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

// The loops of one instruction set. Each takes groups off the end of GROUP or more items, and so up
// the page, for as long as it can.
struct loops {
	void (*groups)(struct tuned *tuned, struct items *items); // of the shape
	void (*pairs)(struct tuned *tuned, struct items *items);  // of the shape or the second
};

struct tuned {
	struct scan *scan;
	int columns_read; // one past the last column that the query reads
	struct text key;  // of a text filter
	struct loops loops;
	struct shape shape, second;
	struct lookahead ahead;
};

ENGINE struct tuned *tuned_plan(struct scan *scan);
ENGINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                       uint32_t end);

ENGINE struct loops tuned_loops(enum vectors vectors);

// Takes up to GROUP tuples off the end of the items, one by one.
ENGINE void tuned_scan_rows(struct tuned *tuned, struct items *items);

ENGINE void shape_init(struct shape *shape, struct scan *scan);

// Changes to the shape of the first live tuple that is not of the shape unlike, which may be NULL.
ENGINE void shape_adopt(const struct tuned *tuned, struct shape *shape, struct items items,
                        const struct shape *unlike);

// Moves what the groups have gathered to the aggregates.
ENGINE void shape_flush(struct shape *shape);
