#include "tuned.h"

#define UNROLL _Pragma("GCC unroll 8")

// Whether the GROUP items from item on are all tuples of the shape, and if so where.
ALWAYS_INLINE bool group_has_shape(const struct shape *shape, const uint8_t *page, int item,
                                   const uint8_t *tuples[GROUP])
{
	const uint8_t *pointers = page + PAGE_ITEMS + 4 * (size_t)item;
	uint64_t twice = 1 | 1ull << 32;
	uint64_t odd = 0;

	UNROLL
	for (int i = 0; i < GROUP; i += 2)
		odd |= load64(pointers + 4 * i) ^ LP_NORMAL * twice;
	if (odd & LP_FLAGS * twice)
		return false;

	odd = 0;
	UNROLL
	for (int i = 0; i < GROUP; i++) {
		tuples[i] = page + load16(pointers + 4 * i) - LP_NORMAL;
		odd |= load64(tuples[i] + SHAPE_WORD) ^ shape->header;
	}
	return (odd & shape->header_mask) == 0;
}

#define SCAN_GROUPS tuned_scan_groups
#define TARGET
#define LANES 2
#include "tuned_groups.h"

#ifdef __x86_64__
#define SCAN_GROUPS tuned_scan_groups_avx2
#define TARGET __attribute__((target("avx2")))
#define LANES 4
#include "tuned_groups.h"

#define SCAN_GROUPS tuned_scan_groups_avx512
#define TARGET __attribute__((target("avx512f")))
#define LANES 8
#include "tuned_groups.h"
#endif

static scan_groups_fn *const scan_groups_with[] = {
    [VECTORS_BASE] = tuned_scan_groups,
#ifdef __x86_64__
    [VECTORS_AVX2] = tuned_scan_groups_avx2,
    [VECTORS_AVX512] = tuned_scan_groups_avx512,
#endif
};

// How many pages ahead the line pointers and the tuples are prefetched.
enum { POINTERS_AHEAD = 8, TUPLES_AHEAD = 1 };

// A later page's header is not here yet, so this page's stands in for it: neighbours are
// usually about as full.
ALWAYS_INLINE void prefetch_pointers(const uint8_t *ahead, int items)
{
	for (int offset = 0; offset < PAGE_ITEMS + 4 * items; offset += CACHE_LINE)
		prefetch(ahead + offset);
}

ALWAYS_INLINE struct lookahead plan_lookahead(const uint8_t *ahead, const uint8_t *page, int items)
{
	int start = load16(page + PAGE_UPPER) & -CACHE_LINE;
	int lines = (PAGE_BYTES - start) / CACHE_LINE;
	int groups = (items + GROUP - 1) / GROUP;

	return (struct lookahead){ahead + start, ahead + PAGE_BYTES, (lines + groups - 1) / groups};
}

// Counting the rows of an all-visible page takes only its line pointers.
static OUT_OF_LINE void tuned_count_items(struct scan *scan, const uint8_t *page, int items)
{
	uint64_t tuples = 0;

	for (int item = 0; item < items; item++)
		tuples += item_is_normal(page_item(page, item));
	scan->tuples += tuples;
	for (int i = 0; i < scan->aggregate_count; i++)
		scan->aggregates[i].count += tuples;
}

ALWAYS_INLINE void scan_items(struct tuned *tuned, const uint8_t *page, int items)
{
	shape_adopt(tuned, page, items);
	if (!tuned->shape.grouped) {
		tuned_scan_rows(tuned, page, 0, items);
		return;
	}
	for (int item = 0; item < items; item += GROUP) {
		item = tuned->scan_groups(tuned, page, item, items);
		tuned_scan_rows(tuned, page, item, item + GROUP < items ? item + GROUP : items);
	}
}

// A lane's sums are exact for 2^32 values.
enum { MAX_KEPT = 1 << 30 };

ENGINE OUT_OF_LINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                                   uint32_t end)
{
	for (uint32_t block = first; block < end; block++) {
		const uint8_t *page = table_page(table, block);
		int items = page_item_count(page);

		prefetch_pointers(table_page_ahead(table, block, POINTERS_AHEAD), items);
		if (tuned->columns_read == 0 && page_all_visible(page)) {
			tuned_count_items(tuned->scan, page, items);
		} else if (items > 0) {
			tuned->ahead =
			    plan_lookahead(table_page_ahead(table, block, TUPLES_AHEAD), page, items);
			scan_items(tuned, page, items);
		}
		if (tuned->shape.kept > MAX_KEPT)
			shape_flush(&tuned->shape);
	}
	shape_flush(&tuned->shape);
}

ENGINE struct tuned *tuned_plan(struct scan *scan)
{
	struct tuned *tuned = context_alloc(&scan->memory, sizeof *tuned);
	struct shape *shape = &tuned->shape;
	int count = scan->aggregate_count;
	int last = scan->aggregates[count - 1].column;

	if (scan->filter.kind != FILTER_NONE && scan->filter.column > last)
		last = scan->filter.column;
	tuned->scan = scan;
	tuned->columns_read = last + 1;
	tuned->scan_groups = scan_groups_with[scan->vectors];
	shape->sums = context_alloc(&scan->memory, count * sizeof *shape->sums);
	shape->counted = context_alloc(&scan->memory, count * sizeof *shape->counted);
	return tuned;
}
