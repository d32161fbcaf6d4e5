#include "stream.h"

// A CPU's own prefetcher runs only so far ahead of each stream of loads that it sees, so
// several streams at once keep more misses in flight than one does.
enum { STREAMS = 8 };

ALWAYS_INLINE uint64_t read_interleaved(const uint8_t *const pages[], int count)
{
	uint64_t sum = 0;

	for (size_t offset = 0; offset < PAGE_BYTES; offset += CACHE_LINE) {
		UNROLL
		for (int i = 0; i < count; i++)
			sum += load64(pages[i] + offset);
	}
	return sum;
}

ENGINE OUT_OF_LINE uint64_t stream_pages(const struct table *table, uint32_t first, uint32_t end)
{
	uint32_t pages_per_stream = (end - first) / STREAMS;
	const uint8_t *pages[STREAMS];
	uint64_t sum = 0;

	for (uint32_t block = first; block < first + pages_per_stream; block++) {
		for (int i = 0; i < STREAMS; i++)
			pages[i] = table_page(table, block + i * pages_per_stream);
		sum += read_interleaved(pages, STREAMS);
	}
	for (uint32_t block = first + STREAMS * pages_per_stream; block < end; block++) {
		pages[0] = table_page(table, block);
		sum += read_interleaved(pages, 1);
	}
	return sum;
}
