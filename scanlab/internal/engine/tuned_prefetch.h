// tuned's lookahead, which spreads a page's worth of prefetches over the work on a page.
//
// One core reads fastest from several streams at once (see stream.c). So a page is cut into
// PAGES_AHEAD parts, and one part of each of the next PAGES_AHEAD pages is prefetched: the first
// part of the furthest page, down to the last part of the nearest.
#pragma once

#include "buffer.h"

enum {
	PAGES_AHEAD = 8,
	PART_BYTES = PAGE_BYTES / PAGES_AHEAD,
};

struct lookahead {
	const uint8_t *parts[PAGES_AHEAD];
	long done; // bytes of each part that have been prefetched
	long due;  // bytes of each part that should have been by now
	long step; // what each call of look_ahead adds to due
};

// The page that far ahead, or the last one before end.
ALWAYS_INLINE const uint8_t *page_ahead(const struct table *table, uint32_t block, uint32_t end,
                                        uint32_t distance)
{
	return table_page(table, end - block > distance ? block + distance : end - 1);
}

ALWAYS_INLINE void plan_lookahead(struct lookahead *ahead, const struct table *table,
                                  uint32_t block, uint32_t end, int steps)
{
	for (int i = 0; i < PAGES_AHEAD; i++)
		ahead->parts[i] = page_ahead(table, block, end, PAGES_AHEAD - i) + i * PART_BYTES;
	ahead->done = ahead->due = 0;
	ahead->step = PART_BYTES / steps;
}

ALWAYS_INLINE void look_ahead(struct lookahead *ahead)
{
	long done = ahead->done;
	long due = ahead->due += ahead->step;

	for (; done < due; done += CACHE_LINE) {
		UNROLL
		for (int i = 0; i < PAGES_AHEAD; i++)
			prefetch(ahead->parts[i] + done);
	}
	ahead->done = done;
}

ALWAYS_INLINE void prefetch_bytes(const uint8_t *page, int start, int end)
{
	for (int offset = start & -CACHE_LINE; offset < end; offset += CACHE_LINE)
		prefetch(page + offset);
}
