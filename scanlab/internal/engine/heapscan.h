// The access method: collects a page's visible tuples, then returns them one at a time.
#pragma once

#include "conflict.h"
#include "scan.h"
#include "slot.h"
#include "visibility.h"

struct heap_scan {
	struct scan *scan;
	const struct table *table;
	uint32_t next_block, end_block;
	struct snapshot snapshot;

	const uint8_t *page; // pinned, or NULL
	uint32_t block, buffer;
	uint16_t visible[MAX_ITEMS]; // item numbers
	int next, end;               // the part of visible that is still to return
	struct heap_tuple tuple;     // the one last returned

	// What lookahead has yet to prefetch of the next page.
	const uint8_t *ahead, *ahead_end;
	int lines_per_tuple;
};

ALWAYS_INLINE struct heap_tuple heap_tuple_at(const struct heap_scan *heap, int item,
                                              uint32_t pointer)
{
	return (struct heap_tuple){item_tuple(heap->page, pointer), item_length(pointer), heap->block,
	                           item};
}

ALWAYS_INLINE bool tuple_is_visible(struct heap_scan *heap, const struct heap_tuple *tuple)
{
	enum visibility visibility = check_visibility(tuple);

	if (unlikely(visibility == UNDECIDED))
		heap->scan->undecided++;
	return visibility == VISIBLE;
}

// A collector sets visible, next and end for the pinned page.
typedef void collect_fn(struct heap_scan *heap);
ENGINE collect_fn collect_baseline, collect_reorder, collect_reorder_unrolled, collect_early;
ENGINE collect_fn collect_call_per_tuple, collect_no_check, collect_hoisted, collect_specialised,
    collect_variable_flags, collect_likely;

// Stores the next visible tuple in the slot, or returns false after the last.
typedef bool next_tuple_fn(struct heap_scan *heap, struct slot *slot);
ENGINE next_tuple_fn *next_tuple_of(enum variant variant);
