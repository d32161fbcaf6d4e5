// The page loop again, with the server's conflict check, in the steps by which PostgreSQL 17
// took that check out of it. Every step is this one loop, with other arguments.
#include "heapscan.h"

ALWAYS_INLINE void collect_checking(struct heap_scan *heap, bool all_visible, bool check)
{
	const uint8_t *page = heap->page;
	int items = page_item_count(page);
	int found = 0;

	for (int item = 0; item < items; item++) {
		uint32_t pointer = page_item(page, item);

		if (!item_is_normal(pointer))
			continue;

		struct heap_tuple tuple = heap_tuple_at(heap, item, pointer);
		bool visible = all_visible || tuple_is_visible(heap, &tuple);

		if (check)
			check_conflict_out(&heap->snapshot, &tuple, visible);
		if (visible)
			heap->visible[found++] = item;
	}
	heap->next = 0;
	heap->end = found;
}

ENGINE OUT_OF_LINE void collect_call_per_tuple(struct heap_scan *heap)
{
	collect_checking(heap, page_all_visible(heap->page), true);
}

// Wrong for a serializable transaction, but it bounds what the check costs.
ENGINE OUT_OF_LINE void collect_no_check(struct heap_scan *heap)
{
	collect_checking(heap, page_all_visible(heap->page), false);
}

// Inlining doesn't help here: the flags are variables, so the compiler keeps a single loop.
ENGINE OUT_OF_LINE void collect_hoisted(struct heap_scan *heap)
{
	collect_checking(heap, page_all_visible(heap->page), conflict_check_needed(&heap->snapshot));
}

// The same branches as in collect_specialised, but each passes the variables on.
ENGINE OUT_OF_LINE void collect_variable_flags(struct heap_scan *heap)
{
	bool all_visible = page_all_visible(heap->page);
	bool check = conflict_check_needed(&heap->snapshot);

	if (all_visible && !check)
		collect_checking(heap, all_visible, check);
	else if (all_visible)
		collect_checking(heap, all_visible, check);
	else if (!check)
		collect_checking(heap, all_visible, check);
	else
		collect_checking(heap, all_visible, check);
}

ALWAYS_INLINE void collect_by_constants(struct heap_scan *heap, bool hinted)
{
	bool all_visible = page_all_visible(heap->page);
	bool check = conflict_check_needed(&heap->snapshot);

	if (hinted ? likely(all_visible && !check) : all_visible && !check)
		collect_checking(heap, true, false);
	else if (all_visible)
		collect_checking(heap, true, true);
	else if (!check)
		collect_checking(heap, false, false);
	else
		collect_checking(heap, false, true);
}

ENGINE OUT_OF_LINE void collect_specialised(struct heap_scan *heap)
{
	collect_by_constants(heap, false);
}

ENGINE OUT_OF_LINE void collect_likely(struct heap_scan *heap)
{
	collect_by_constants(heap, true);
}
