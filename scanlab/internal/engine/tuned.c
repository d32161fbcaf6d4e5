#include "tuned.h"

// Counting the rows of an all-visible page takes only its line pointers.
static OUT_OF_LINE void tuned_count_items(struct scan *scan, const uint8_t *page, int items)
{
	typedef int32_t pointers __attribute__((vector_size(16), aligned(4), may_alias));
	pointers normal = {0};
	int item = 0;

	for (; item + 4 <= items; item += 4) {
		const uint8_t *four = page + PAGE_ITEMS + 4 * item;

		NOTE_LOAD(four);
		// A true comparison is -1 in its lane.
		normal -= (*(const pointers *)four & (int32_t)LP_FLAGS) == (int32_t)LP_NORMAL;
	}

	uint64_t tuples = normal[0] + normal[1] + normal[2] + normal[3];

	for (; item < items; item++)
		tuples += item_is_normal(page_item(page, item));
	scan->tuples += tuples;
	for (int i = 0; i < scan->aggregate_count; i++)
		scan->aggregates[i].count += tuples;
}

// Scans all the items. If they are known to have the current shape, it uses groups where it can.
static OUT_OF_LINE void tuned_scan_items(struct tuned *tuned, struct items *items, bool has_shape)
{
	while (items->count > 0) {
		if (has_shape && items->count >= GROUP)
			tuned->loops.groups(tuned, items);
		else
			look_ahead(&tuned->ahead);
		tuned_scan_rows(tuned, items);
	}
}

// Partitions the items that have tuples, without a branch that depends on them. Those of the shape
// go to same, and are returned. The rest go to others, and become the items, which may be in others
// already. Each pointer is stored in both lists, and only the right list's count advances.
static OUT_OF_LINE struct items tuned_select_shape(const struct shape *shape, struct items *items,
                                                   uint32_t same[MAX_ITEMS],
                                                   uint32_t others[MAX_ITEMS])
{
	struct items all = *items;
	uint64_t header = shape->header, mask = shape->header_mask;
	size_t selected = 0, remaining = 0;

	for (int i = 0; i < all.count; i++) {
		uint32_t pointer = items_at(&all, i);
		size_t normal = item_is_normal(pointer);
		// For an item without a tuple, this reads the page's header, and the result is unused.
		size_t has_shape =
		    (load64(item_tuple(all.page, pointer & -normal) + SHAPE_WORD) & mask) == header;

		same[selected] = others[remaining] = pointer;
		selected += normal & has_shape;
		remaining += normal & ~has_shape;
	}
	*items = (struct items){all.page, (const uint8_t *)others, remaining};
	return (struct items){all.page, (const uint8_t *)same, selected};
}

ALWAYS_INLINE void scan_by_shape(struct tuned *tuned, struct items items)
{
	uint32_t same[MAX_ITEMS], others[MAX_ITEMS];

	shape_choose(tuned, &tuned->shape, items, NULL);
	if (tuned->shape.vectorizable && items.count >= GROUP)
		tuned->loops.groups(tuned, &items);

	// One column that is NULL here and there makes two shapes, which need no partitioning.
	if (shape_can_pair(&tuned->shape) && items.count >= GROUP) {
		struct items failed_group = {items.page, items.pointers + 4 * (items.count - GROUP), GROUP};

		shape_choose(tuned, &tuned->second, failed_group, &tuned->shape);
		if (shape_can_pair(&tuned->second))
			tuned->loops.pairs(tuned, &items);
	}

	// Partition the rest by shape. Give up after two shapes that don't fill a group.
	for (int rare_shapes = 0;
	     rare_shapes < 2 && tuned->shape.vectorizable && items.count >= GROUP;) {
		struct items selected = tuned_select_shape(&tuned->shape, &items, same, others);

		rare_shapes += selected.count < GROUP;
		tuned_scan_items(tuned, &selected, true);
		if (items.count >= GROUP)
			shape_choose(tuned, &tuned->shape, items, NULL);
	}
	if (items.count > 0)
		tuned_scan_items(tuned, &items, false);
}

// If the scan needs only the line pointers, or the page is mostly empty, only those parts of a
// later page are prefetched. That assumes that it is as full as this one, since its header is not
// cached.
ALWAYS_INLINE void scan_page(struct tuned *tuned, const struct table *table, uint32_t block,
                             uint32_t end)
{
	const uint8_t *page = table_page(table, block);
	const uint8_t *later_page = page_ahead(table, block, end, PAGES_AHEAD);
	int items = page_item_count(page);
	int lower = PAGE_ITEMS + 4 * items, upper = load16(page + PAGE_UPPER);

	if (items == 0 || (tuned->columns_read == 0 && page_all_visible(page))) {
		prefetch_bytes(later_page, 0, lower);
		tuned_count_items(tuned->scan, page, items);
		return;
	}

	plan_lookahead(&tuned->ahead, table, block, end, (items + GROUP - 1) / GROUP);
	if (upper - lower > PAGE_BYTES * 3 / 4) {
		prefetch_bytes(later_page, 0, lower);
		prefetch_bytes(later_page, upper, PAGE_BYTES);
		tuned->ahead.step = 0;
	}
	scan_by_shape(tuned, (struct items){page, page + PAGE_ITEMS, items});
}

// A lane's sums are exact for up to 2^32 values, so they are flushed well before that.
enum { MAX_UNFLUSHED = 1 << 30 };

ENGINE OUT_OF_LINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                                   uint32_t end)
{
	for (uint32_t block = first; block < end; block++) {
		scan_page(tuned, table, block, end);
		if (block + 1 == end ||
		    tuned->shape.passed_count + tuned->second.passed_count > MAX_UNFLUSHED) {
			shape_flush(&tuned->shape);
			shape_flush(&tuned->second);
		}
	}
}

ENGINE struct tuned *tuned_plan(struct scan *scan)
{
	struct tuned *tuned = context_alloc(&scan->memory, sizeof *tuned);
	int last = scan->aggregates[scan->aggregate_count - 1].column;

	if (scan->filter.kind != FILTER_NONE && scan->filter.column > last)
		last = scan->filter.column;
	tuned->scan = scan;
	tuned->columns_read = last + 1;
	tuned->key = (struct text){scan->filter.text + 4, scan->filter.text_length};
	tuned->loops = tuned_loops(scan->vectors);
	shape_init(&tuned->shape, scan);
	shape_init(&tuned->second, scan);
	return tuned;
}
