#include "heapscan.h"

static next_tuple_fn next_tuple_plain, next_tuple_prefetch, next_tuple_lookahead,
    next_tuple_old_snapshot;

static const struct {
	collect_fn *collect;
	next_tuple_fn *next_tuple;
} variants[] = {
    [VARIANT_BASELINE] = {collect_baseline, next_tuple_plain},
    [VARIANT_PREFETCH] = {collect_baseline, next_tuple_prefetch},
    [VARIANT_REORDER] = {collect_reorder, next_tuple_plain},
    [VARIANT_REORDER_PREFETCH] = {collect_reorder, next_tuple_prefetch},
    [VARIANT_EARLY] = {collect_early, next_tuple_plain},
    [VARIANT_LOOKAHEAD] = {collect_baseline, next_tuple_lookahead},
    [VARIANT_REORDER_UNROLLED] = {collect_reorder_unrolled, next_tuple_plain},
    [VARIANT_CALL_PER_TUPLE] = {collect_call_per_tuple, next_tuple_old_snapshot},
    [VARIANT_NO_CHECK] = {collect_no_check, next_tuple_old_snapshot},
    [VARIANT_HOISTED] = {collect_hoisted, next_tuple_old_snapshot},
    [VARIANT_SPECIALISED] = {collect_specialised, next_tuple_old_snapshot},
    [VARIANT_VARIABLE_FLAGS] = {collect_variable_flags, next_tuple_old_snapshot},
    [VARIANT_LIKELY] = {collect_likely, next_tuple_old_snapshot},
    [VARIANT_NO_OLD_SNAPSHOT] = {collect_likely, next_tuple_plain},
};

// Moves on to the next page and collects its tuples, or returns false at the end of the range.
static OUT_OF_LINE bool next_page(struct heap_scan *heap)
{
	const struct table *table = heap->table;

	if (heap->page != NULL)
		unpin_buffer(table, heap->buffer);
	heap->page = NULL;
	if (table->source != NULL) {
		if (!table->source->pin_next(table->source, &heap->buffer))
			return false;
		heap->block = table->descriptors[heap->buffer].block;
	} else {
		if (heap->next_block == heap->end_block)
			return false;
		heap->block = heap->next_block++;
		heap->buffer = pin_block(table, heap->block);
	}
	heap->page = buffer_page(table, heap->buffer);
	lock_buffer(table, heap->buffer);
	variants[heap->scan->variant].collect(heap);
	unlock_buffer(table, heap->buffer);
	return true;
}

// Divides the next page's cache lines among this page's tuples.
ALWAYS_INLINE void begin_lookahead(struct heap_scan *heap)
{
	int tuples = heap->end - heap->next;
	bool last = heap->block + 1 == heap->table->blocks;

	heap->ahead = table_page(heap->table, last ? heap->block : heap->block + 1);
	heap->ahead_end = heap->ahead + PAGE_BYTES;
	heap->lines_per_tuple = tuples > 0 ? (PAGE_LINES + tuples - 1) / tuples : 0;
}

ALWAYS_INLINE void continue_lookahead(struct heap_scan *heap)
{
	for (int i = 0; i < heap->lines_per_tuple && heap->ahead < heap->ahead_end; i++) {
		prefetch(heap->ahead);
		heap->ahead += CACHE_LINE;
	}
}

ALWAYS_INLINE void prefetch_later_tuple(const struct heap_scan *heap)
{
	int later = heap->next + heap->scan->distance;

	if (later < heap->end)
		prefetch(item_tuple(heap->page, page_item(heap->page, heap->visible[later])));
}

enum prefetching { NO_PREFETCH, PREFETCH_TUPLE, PREFETCH_PAGE };

ALWAYS_INLINE bool next_tuple(struct heap_scan *heap, struct slot *slot,
                              enum prefetching prefetching)
{
	while (heap->next == heap->end) {
		if (!next_page(heap))
			return false;
		if (prefetching == PREFETCH_PAGE)
			begin_lookahead(heap);
	}

	if (prefetching == PREFETCH_TUPLE)
		prefetch_later_tuple(heap);
	if (prefetching == PREFETCH_PAGE)
		continue_lookahead(heap);

	int item = heap->visible[heap->next++];

	heap->tuple = heap_tuple_at(heap, item, page_item(heap->page, item));
	heap->scan->tuples++;
	slot_store(slot, &heap->tuple);
	return true;
}

// Variants that differ only in how they collect share the same machine code for each tuple.
// Copies at different addresses differed by 4%, as much as the effects under study.
static OUT_OF_LINE bool next_tuple_plain(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, NO_PREFETCH);
}

static OUT_OF_LINE bool next_tuple_prefetch(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, PREFETCH_TUPLE);
}

static OUT_OF_LINE bool next_tuple_lookahead(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, PREFETCH_PAGE);
}

// Until version 17 the server made this test whenever it went back to a page for a tuple.
static OUT_OF_LINE bool next_tuple_old_snapshot(struct heap_scan *heap, struct slot *slot)
{
	if (!next_tuple(heap, slot, NO_PREFETCH))
		return false;
	test_old_snapshot(&heap->snapshot, heap->page);
	return true;
}

ENGINE next_tuple_fn *next_tuple_of(enum variant variant)
{
	return variants[variant].next_tuple;
}
