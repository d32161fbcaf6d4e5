#include "tuned.h"
#include "tuned_text.h"

// The GROUP words from index GROUP - n on select a group's first n lanes.
static const uint64_t first_lanes[2 * GROUP] = {-1, -1, -1, -1, -1, -1, -1, -1};

// Where GROUP tuples are. An offset is the low half of a line pointer as it stands, with the
// LP_NORMAL bit, and the base makes up for that.
struct group {
	uintptr_t base;
	size_t offsets[GROUP];
};

ALWAYS_INLINE const uint8_t *group_at(const struct group *group, int tuple, size_t offset)
{
	uintptr_t base = group->base + offset;

	// Left to itself, the compiler spends an instruction and a register on each tuple's address.
	__asm__("" : "+r"(base));
	return (const uint8_t *)(base + group->offsets[tuple]);
}

// Finds the GROUP items from item on, and says whether they are all tuples of the shape.
ALWAYS_INLINE bool group_has_shape(struct group *group, struct items items, int item,
                                   const struct shape *shape)
{
	typedef uint64_t four_pointers __attribute__((vector_size(16), aligned(4), may_alias));
	const uint8_t *pointers = items.pointers + 4 * (size_t)item;
	const four_pointers *halves = (const four_pointers *)pointers;
	uint64_t twice = 1 | 1ull << 32;

	NOTE_LOAD(pointers);
	NOTE_LOAD(pointers + sizeof *halves);

	four_pointers flags = (halves[0] ^ LP_NORMAL * twice) | (halves[1] ^ LP_NORMAL * twice);

	if ((flags[0] | flags[1]) & LP_FLAGS * twice)
		return false;

	uint64_t different = 0;

	group->base = (uintptr_t)items.page - LP_NORMAL;
	UNROLL
	for (int i = 0; i < GROUP; i++) {
		group->offsets[i] = load16(pointers + 4 * i);
		different |= load64(group_at(group, i, SHAPE_WORD)) ^ shape->header;
	}
	return (different & shape->header_mask) == 0;
}

// Compares the texts of a group's first count tuples. Returns KEEP_NONE, or KEEP_ALL of the
// lanes set in matches, or KEEP_TEXT if a value on the way lacks the usual one-byte header.
static OUT_OF_LINE enum keep match_texts(const struct tuned *tuned, const struct group *group,
                                         int count, uint64_t matches[GROUP])
{
	const uint8_t *values[GROUP];

	UNROLL
	for (int i = 0; i < GROUP; i++)
		values[i] = group_at(group, i, tuned->shape.filter.offset);

	// The tuples hop side by side, so that their chains of loads overlap. A hop over a TOAST
	// pointer's header goes nowhere, which shows at the end.
	for (int hops = tuned->shape.hops; hops > 0; hops--) {
		size_t all_short = 1;

		UNROLL
		for (int i = 0; i < GROUP; i++) {
			size_t header = load8(values[i]);

			all_short &= header;
			values[i] += header >> 1;
		}
		if (!all_short)
			return KEEP_TEXT;
	}

	bool padded = tuned->scan->filter.kind == FILTER_PADDED_TEXT;
	enum keep keep = KEEP_NONE;

	UNROLL
	for (int i = 0; i < GROUP; i++) {
		size_t header = load8(values[i]);

		if (unlikely(!(header & 1) || header == VARLENA_EXTERNAL))
			return KEEP_TEXT;
		matches[i] = 0;
		if (text_matches((struct text){values[i] + 1, (header >> 1) - 1}, tuned->key, padded) &&
		    i < count) {
			matches[i] = -1;
			keep = KEEP_ALL;
		}
	}
	return keep;
}

#define WITH_VECTORS(name) name
#define TARGET
#define LANES 2
#include "tuned_groups.h"

#ifdef __x86_64__
#define WITH_VECTORS(name) name##_avx2
#define TARGET __attribute__((target("avx2")))
#define LANES 4
#include "tuned_groups.h"

#define WITH_VECTORS(name) name##_avx512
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

// Counting the rows of an all-visible page takes only its line pointers.
static OUT_OF_LINE void tuned_count_items(struct scan *scan, const uint8_t *page, int items)
{
	typedef int32_t pointers __attribute__((vector_size(16), aligned(4), may_alias));
	pointers normal = {0};
	int item = 0;

	for (; item + 4 <= items; item += 4) {
		const uint8_t *four = page + PAGE_ITEMS + 4 * item;

		NOTE_LOAD(four);
		normal -= (*(const pointers *)four & (int32_t)LP_FLAGS) == (int32_t)LP_NORMAL;
	}

	uint64_t tuples = normal[0] + normal[1] + normal[2] + normal[3];

	for (; item < items; item++)
		tuples += item_is_normal(page_item(page, item));
	scan->tuples += tuples;
	for (int i = 0; i < scan->aggregate_count; i++)
		scan->aggregates[i].count += tuples;
}

// Takes all the items: in groups where it can, if they are known to have the shape.
static OUT_OF_LINE void tuned_scan_items(struct tuned *tuned, struct items *items, bool shaped)
{
	while (items->count > 0) {
		if (shaped && items->count >= GROUP)
			tuned->scan_groups(tuned, items);
		else
			look_ahead(&tuned->ahead);
		tuned_scan_rows(tuned, items);
	}
}

// Moves the tuples of the current shape from items to same, without a branch that depends on
// them. The rest of the normal ones are left in others, which items may already point to.
static OUT_OF_LINE struct items tuned_select_shape(const struct shape *shape, struct items *items,
                                                   uint32_t same[MAX_ITEMS],
                                                   uint32_t others[MAX_ITEMS])
{
	struct items all = *items;
	uint64_t header = shape->header, mask = shape->header_mask;
	size_t selected = 0, left = 0;

	for (int i = 0; i < all.count; i++) {
		uint32_t pointer = items_at(&all, i);
		size_t normal = item_is_normal(pointer);
		size_t shaped =
		    (load64(item_tuple(all.page, pointer & -normal) + SHAPE_WORD) & mask) == header;

		same[selected] = others[left] = pointer;
		selected += normal & shaped;
		left += normal & ~shaped;
	}
	*items = (struct items){all.page, (const uint8_t *)others, left};
	return (struct items){all.page, (const uint8_t *)same, selected};
}

ALWAYS_INLINE void scan_by_shape(struct tuned *tuned, struct items items)
{
	uint32_t same[MAX_ITEMS], others[MAX_ITEMS];

	shape_adopt(tuned, &items);
	if (tuned->shape.grouped && items.count >= GROUP)
		tuned->scan_groups(tuned, &items);

	// Sorting by shape stops paying when the shapes turn out to be rare.
	for (int rare = 0; rare < 2 && tuned->shape.grouped && items.count >= GROUP;) {
		struct items selected = tuned_select_shape(&tuned->shape, &items, same, others);

		rare += selected.count < GROUP;
		tuned_scan_items(tuned, &selected, true);
		if (items.count >= GROUP)
			shape_adopt(tuned, &items);
	}
	if (items.count > 0)
		tuned_scan_items(tuned, &items, false);
}

// Where little of a page is needed, only that much of a later one is prefetched. This page's
// header stands in for the later one's, since neighbours are usually about as full.
ALWAYS_INLINE void scan_page(struct tuned *tuned, const struct table *table, uint32_t block,
                             uint32_t end)
{
	const uint8_t *page = table_page(table, block);
	const uint8_t *later = page_ahead(table, block, end, PAGES_AHEAD);
	int items = page_item_count(page);
	int lower = PAGE_ITEMS + 4 * items, upper = load16(page + PAGE_UPPER);

	if (items == 0 || (tuned->columns_read == 0 && page_all_visible(page))) {
		prefetch_bytes(later, 0, lower);
		tuned_count_items(tuned->scan, page, items);
		return;
	}

	plan_lookahead(&tuned->ahead, table, block, end, (items + GROUP - 1) / GROUP);
	if (upper - lower > PAGE_BYTES * 3 / 4) {
		prefetch_bytes(later, 0, lower);
		prefetch_bytes(later, upper, PAGE_BYTES);
		tuned->ahead.step = 0;
	}
	scan_by_shape(tuned, (struct items){page, page + PAGE_ITEMS, items});
}

// A lane's sums are exact for 2^32 values.
enum { MAX_KEPT = 1 << 30 };

ENGINE OUT_OF_LINE void tuned_scan(struct tuned *tuned, const struct table *table, uint32_t first,
                                   uint32_t end)
{
	for (uint32_t block = first; block < end; block++) {
		scan_page(tuned, table, block, end);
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
	tuned->key = (struct text){scan->filter.text + 4, scan->filter.text_length};
	tuned->scan_groups = scan_groups_with[scan->vectors];
	shape->sums = context_alloc(&scan->memory, count * sizeof *shape->sums);
	shape->counted = context_alloc(&scan->memory, count * sizeof *shape->counted);
	return tuned;
}
