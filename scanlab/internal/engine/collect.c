// The loop that lists a page's visible tuples, as the server's heapgetpage does.
#include "heapscan.h"

ALWAYS_INLINE bool is_visible(struct heap_scan *heap, int item, uint32_t pointer, bool all_visible)
{
	struct heap_tuple tuple = heap_tuple_at(heap, item, pointer);

	return all_visible || tuple_is_visible(heap, &tuple);
}

// Items are checked in order, which on a freshly filled page is by falling address.
ALWAYS_INLINE void collect_in_order(struct heap_scan *heap, bool prefetch_headers)
{
	const uint8_t *page = heap->page;
	bool all_visible = page_all_visible(page);
	int items = page_item_count(page);
	int distance = heap->scan->distance;
	int found = 0;

	for (int item = 0; item < items; item++) {
		uint32_t pointer = page_item(page, item);

		if (prefetch_headers && !all_visible && item + distance < items)
			prefetch(item_tuple(page, page_item(page, item + distance)) + TUPLE_INFOMASK);
		if (item_is_normal(pointer) && is_visible(heap, item, pointer, all_visible))
			heap->visible[found++] = item;
	}
	heap->next = 0;
	heap->end = found;
}

ENGINE OUT_OF_LINE void collect_baseline(struct heap_scan *heap)
{
	collect_in_order(heap, false);
}

ENGINE OUT_OF_LINE void collect_early(struct heap_scan *heap)
{
	collect_in_order(heap, true);
}

// The items of a page that have a tuple.
struct normal_items {
	int count;
	struct {
		uint32_t pointer;
		int item;
	} list[MAX_ITEMS];
};

ALWAYS_INLINE void append_if_normal(struct normal_items *normal, const uint8_t *page, int item)
{
	uint32_t pointer = page_item(page, item);

	if (item_is_normal(pointer)) {
		normal->list[normal->count].pointer = pointer;
		normal->list[normal->count++].item = item;
	}
}

// Items are checked last to first, by rising address. The list fills from its end, so that
// tuples still come out in the usual order.
ALWAYS_INLINE void collect_reversed(struct heap_scan *heap, bool unrolled)
{
	const uint8_t *page = heap->page;

	if (page_all_visible(page)) {
		collect_baseline(heap);
		return;
	}

	struct normal_items normal;
	int items = page_item_count(page);

	normal.count = 0;
	if (unrolled) {
		UNROLL
		for (int item = 0; item < items; item++)
			append_if_normal(&normal, page, item);
	} else {
		for (int item = 0; item < items; item++)
			append_if_normal(&normal, page, item);
	}

	int first = normal.count;

	for (int i = normal.count - 1; i >= 0; i--)
		if (is_visible(heap, normal.list[i].item, normal.list[i].pointer, false))
			heap->visible[--first] = normal.list[i].item;
	heap->next = first;
	heap->end = normal.count;
}

ENGINE OUT_OF_LINE void collect_reorder(struct heap_scan *heap)
{
	collect_reversed(heap, false);
}

ENGINE OUT_OF_LINE void collect_reorder_unrolled(struct heap_scan *heap)
{
	collect_reversed(heap, true);
}
