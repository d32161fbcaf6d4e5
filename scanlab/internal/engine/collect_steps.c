// The loop of collect.c, with the server's check for serializable conflicts. The variants are the
// steps by which PostgreSQL 17 moved that check out of the loop. They differ only in their flags.
#include "heapscan.h"

ALWAYS_INLINE void collect_with_flags(struct heap_scan *heap, bool all_visible,
                                      bool check_conflicts)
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

		if (check_conflicts)
			check_conflict_out(&heap->snapshot, &tuple, visible);
		if (visible)
			heap->visible[found++] = item;
	}
	heap->next = 0;
	heap->end = found;
}

ENGINE OUT_OF_LINE void collect_call_per_tuple(struct heap_scan *heap)
{
	collect_with_flags(heap, page_all_visible(heap->page), true);
}

// Wrong for a serializable transaction. It shows the most that removing the check could gain.
ENGINE OUT_OF_LINE void collect_no_check(struct heap_scan *heap)
{
	collect_with_flags(heap, page_all_visible(heap->page), false);
}

// Inlining doesn't help here: the flags are variables, so the compiler keeps a single loop.
ENGINE OUT_OF_LINE void collect_hoisted(struct heap_scan *heap)
{
	collect_with_flags(heap, page_all_visible(heap->page), conflict_check_needed(&heap->snapshot));
}

// The same branches as in collect_specialised, but each passes the variables on.
ENGINE OUT_OF_LINE void collect_variable_flags(struct heap_scan *heap)
{
	bool all_visible = page_all_visible(heap->page);
	bool check_conflicts = conflict_check_needed(&heap->snapshot);

	if (all_visible && !check_conflicts)
		collect_with_flags(heap, all_visible, check_conflicts);
	else if (all_visible)
		collect_with_flags(heap, all_visible, check_conflicts);
	else if (!check_conflicts)
		collect_with_flags(heap, all_visible, check_conflicts);
	else
		collect_with_flags(heap, all_visible, check_conflicts);
}

// Constant flags make the compiler emit a separate loop for each of the four cases.
ALWAYS_INLINE void collect_by_constants(struct heap_scan *heap, bool hint_likely)
{
	bool all_visible = page_all_visible(heap->page);
	bool check_conflicts = conflict_check_needed(&heap->snapshot);

	if (hint_likely ? likely(all_visible && !check_conflicts) : all_visible && !check_conflicts)
		collect_with_flags(heap, true, false);
	else if (all_visible)
		collect_with_flags(heap, true, true);
	else if (!check_conflicts)
		collect_with_flags(heap, false, false);
	else
		collect_with_flags(heap, false, true);
}

ENGINE OUT_OF_LINE void collect_specialised(struct heap_scan *heap)
{
	collect_by_constants(heap, false);
}

ENGINE OUT_OF_LINE void collect_likely(struct heap_scan *heap)
{
	collect_by_constants(heap, true);
}
