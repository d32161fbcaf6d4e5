#include "heapscan.h"

// Unpins the current page and pins the next, if the range has one. Pins are atomic, as they
// are in a server, so each is also a barrier to the CPU.
static OUT_OF_LINE bool pin_next_page(struct heap_scan *heap)
{
	const struct table *table = heap->table;

	if (heap->page != NULL)
		__atomic_fetch_sub(&table->pins[table->buffer_of_block[heap->block]], 1, __ATOMIC_SEQ_CST);
	heap->page = NULL;
	if (heap->next_block == heap->end_block)
		return false;

	heap->block = heap->next_block++;
	__atomic_fetch_add(&table->pins[table->buffer_of_block[heap->block]], 1, __ATOMIC_SEQ_CST);
	heap->page = table_page(table, heap->block);
	return true;
}

ALWAYS_INLINE void begin_lookahead(struct heap_scan *heap)
{
	int tuples = heap->end - heap->next;

	heap->ahead = table_page_ahead(heap->table, heap->block, 1);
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
		if (!pin_next_page(heap))
			return false;
		collect(heap);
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
