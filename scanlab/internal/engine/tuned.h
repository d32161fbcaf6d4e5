// The fastest scan that we can write. It has no slot, interpreter or call per tuple.
//
// Most tuples of a table have one shape: the same header, so the same verdict on visibility
// and their columns at the same offsets. Those are taken in groups, a tuple to a vector lane
// (tuned_groups.h). Any other tuple is taken alone (tuned_rows.c).
#pragma once

#include "scan.h"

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

struct shape {
	uint64_t header, header_mask; // a tuple has the shape if its SHAPE_WORD matches
	bool grouped;                 // whether the query can take such tuples in groups

	enum { KEEP_NONE, KEEP_ALL, KEEP_EQUAL } keep;
	struct field filter;
	uint64_t key;

	struct field_sum *sums;
	int sum_count;
	struct aggregate **counted; // every aggregate whose input is not NULL
	int counted_count;
	uint64_t kept; // tuples not yet added to the aggregates
};

// Spreads prefetches for a later page over the work on this one.
struct lookahead {
	const uint8_t *next, *end;
	int lines_per_group;
};

ALWAYS_INLINE void look_ahead(struct lookahead *ahead)
{
	const uint8_t *next = ahead->next;
	const uint8_t *stop = next + ahead->lines_per_group * CACHE_LINE;

	if (stop > ahead->end)
		stop = ahead->end;
	for (; next < stop; next += CACHE_LINE)
		prefetch(next);
	ahead->next = next;
}

struct tuned;

// Takes whole groups from item on while they have the shape. Returns the first item left.
typedef int scan_groups_fn(struct tuned *tuned, const uint8_t *page, int item, int items);

struct tuned {
	struct scan *scan;
	int columns_read; // one past the last column that the query reads
	scan_groups_fn *scan_groups;
	struct shape shape;
	struct lookahead ahead;
};

ENGINE struct tuned *tuned_plan(struct scan *scan);
ENGINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                       uint32_t end);

// Takes the items from item up to end one by one.
ENGINE void tuned_scan_rows(struct tuned *tuned, const uint8_t *page, int item, int end);

// Changes to the shape of the page's first live tuple.
ENGINE void shape_adopt(struct tuned *tuned, const uint8_t *page, int items);

// Moves what the groups have gathered to the aggregates.
ENGINE void shape_flush(struct shape *shape);
