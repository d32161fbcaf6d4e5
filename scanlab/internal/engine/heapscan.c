#include "heapscan.h"

// Moves on to the next page and collects its tuples, or returns false at the end of the range.
ALWAYS_INLINE bool next_page(struct heap_scan *heap, collect_fn *collect)
{
	const struct table *table = heap->table;

	if (heap->page != NULL)
		unpin_buffer(table, heap->buffer);
	heap->page = NULL;
	if (heap->next_block == heap->end_block)
		return false;

	heap->block = heap->next_block++;
	heap->buffer = pin_block(table, heap->block);
	heap->page = buffer_page(table, heap->buffer);
	lock_buffer(table, heap->buffer);
	collect(heap);
	unlock_buffer(table, heap->buffer);
	return true;
}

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

ALWAYS_INLINE bool next_tuple(struct heap_scan *heap, struct slot *slot, collect_fn *collect,
                              enum prefetching prefetching)
{
	while (heap->next == heap->end) {
		if (!next_page(heap, collect))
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

static OUT_OF_LINE bool next_tuple_baseline(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_baseline, NO_PREFETCH);
}

static OUT_OF_LINE bool next_tuple_prefetch(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_baseline, PREFETCH_TUPLE);
}

static OUT_OF_LINE bool next_tuple_reorder(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_reorder, NO_PREFETCH);
}

static OUT_OF_LINE bool next_tuple_reorder_prefetch(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_reorder, PREFETCH_TUPLE);
}

static OUT_OF_LINE bool next_tuple_early(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_early, NO_PREFETCH);
}

static OUT_OF_LINE bool next_tuple_lookahead(struct heap_scan *heap, struct slot *slot)
{
	return next_tuple(heap, slot, collect_baseline, PREFETCH_PAGE);
}

ENGINE next_tuple_fn *next_tuple_of(enum variant variant)
{
	static next_tuple_fn *const functions[] = {
	    [VARIANT_BASELINE] = next_tuple_baseline,
	    [VARIANT_PREFETCH] = next_tuple_prefetch,
	    [VARIANT_REORDER] = next_tuple_reorder,
	    [VARIANT_REORDER_PREFETCH] = next_tuple_reorder_prefetch,
	    [VARIANT_EARLY] = next_tuple_early,
	    [VARIANT_LOOKAHEAD] = next_tuple_lookahead,
	};
	return functions[variant];
}
