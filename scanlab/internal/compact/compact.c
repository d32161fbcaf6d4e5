#include "compact.h"
#include "visibility.h"

enum { LP_DEAD = 3 << 15, LP_OFFSET = 0x7fff, MAX_ALIGN = 8, DELETER_XID = 2000 };

ALWAYS_INLINE void store16(uint8_t *p, uint16_t value)
{
	memcpy(p, &value, sizeof value);
}

ALWAYS_INLINE void store32(uint8_t *p, uint32_t value)
{
	memcpy(p, &value, sizeof value);
}

ALWAYS_INLINE void set_item(uint8_t *page, int item, uint32_t pointer)
{
	store32(page + PAGE_ITEMS + 4 * item, pointer);
}

// The generator has a fixed seed, so that every pass deletes the same tuples.
uint64_t delete_tenth(uint8_t *pages, int count)
{
	uint64_t deleted = 0, random = 0;

	for (uint8_t *page = pages; count-- > 0; page += PAGE_BYTES) {
		store16(page + PAGE_FLAGS, load16(page + PAGE_FLAGS) & ~PD_ALL_VISIBLE);
		for (int item = 0; item < page_item_count(page); item++) {
			uint8_t *tuple = (uint8_t *)item_tuple(page, page_item(page, item));

			random = random * 6364136223846793005u + 1442695040888963407u;
			if ((random >> 33) % 10 != 0)
				continue;
			store32(tuple + TUPLE_XMAX, DELETER_XID);
			store16(tuple + TUPLE_INFOMASK,
			        (load16(tuple + TUPLE_INFOMASK) & ~HEAP_XMAX_INVALID) | HEAP_XMAX_COMMITTED);
			deleted++;
		}
	}
	return deleted;
}

static OUT_OF_LINE bool tuple_is_dead(const uint8_t *tuple)
{
	return visibility_by_hints(tuple) == INVISIBLE;
}

// As in the server, every tuple is judged before any line pointer changes.
ALWAYS_INLINE int prune(uint8_t *page, bool upward, bool prefetching)
{
	int items = page_item_count(page), judged = 0;
	bool dead[MAX_ITEMS];

	for (int i = 0; prefetching && i < items; i++) {
		uint32_t pointer = page_item(page, upward ? items - 1 - i : i);

		if (item_is_normal(pointer))
			prefetch(item_tuple(page, pointer) + TUPLE_INFOMASK);
	}
	for (int i = 0; i < items; i++) {
		int item = upward ? items - 1 - i : i;
		uint32_t pointer = page_item(page, item);

		judged += item_is_normal(pointer);
		dead[item] = item_is_normal(pointer) && tuple_is_dead(item_tuple(page, pointer));
	}
	for (int item = 0; item < items; item++)
		if (dead[item])
			set_item(page, item, LP_DEAD);
	return judged;
}

static OUT_OF_LINE int prune_plain(uint8_t *page, bool upward)
{
	return prune(page, upward, false);
}

static OUT_OF_LINE int prune_prefetching(uint8_t *page, bool upward)
{
	return prune(page, upward, true);
}

uint64_t prune_pages(uint8_t *pages, int count, bool upward, bool prefetching)
{
	uint64_t tuples = 0;

	for (uint8_t *page = pages; count-- > 0; page += PAGE_BYTES)
		tuples += (prefetching ? prune_prefetching : prune_plain)(page, upward);
	return tuples;
}

struct live_tuple {
	uint16_t item, offset, bytes;
};

// Slides the tuples to the end of the page. They come by falling address, so none is
// overwritten before it has moved, and neighbours move together.
static OUT_OF_LINE void move_tuples(uint8_t *page, const struct live_tuple *tuples, int count)
{
	int upper = PAGE_BYTES;

	for (int i = 0; i < count;) {
		int end = tuples[i].offset + tuples[i].bytes, start = end, shift = upper - end;

		for (; i < count && tuples[i].offset + tuples[i].bytes == start; i++) {
			start = tuples[i].offset;
			set_item(page, tuples[i].item, page_item(page, tuples[i].item) + shift);
		}
		if (shift > 0)
			memmove(page + start + shift, page + start, end - start);
		upper = start + shift;
	}
	store16(page + PAGE_UPPER, upper);
}

ALWAYS_INLINE int defragment(uint8_t *page, bool prefetching)
{
	struct live_tuple tuples[MAX_ITEMS];
	int items = page_item_count(page), live = 0;

	for (int item = 0; item < items; item++) {
		uint32_t pointer = page_item(page, item);

		if (!item_is_normal(pointer))
			continue;
		if (prefetching)
			prefetch(item_tuple(page, pointer));
		tuples[live++] = (struct live_tuple){item, pointer & LP_OFFSET,
		                                     align_up(item_length(pointer), MAX_ALIGN)};
	}
	move_tuples(page, tuples, live);
	return live;
}

static OUT_OF_LINE int defragment_plain(uint8_t *page)
{
	return defragment(page, false);
}

static OUT_OF_LINE int defragment_prefetching(uint8_t *page)
{
	return defragment(page, true);
}

uint64_t defragment_pages(uint8_t *pages, int count, bool prefetching)
{
	uint64_t tuples = 0;

	for (uint8_t *page = pages; count-- > 0; page += PAGE_BYTES)
		tuples += (prefetching ? defragment_prefetching : defragment_plain)(page);
	return tuples;
}
