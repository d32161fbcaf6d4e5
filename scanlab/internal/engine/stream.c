#include "stream.h"

ENGINE OUT_OF_LINE uint64_t stream_pages(const struct table *table, uint32_t first, uint32_t end)
{
	uint64_t sum = 0;

	for (uint32_t block = first; block < end; block++) {
		const uint8_t *page = table_page(table, block);
		const uint8_t *ahead = table_page_ahead(table, block, 1);

		for (size_t offset = 0; offset < PAGE_BYTES; offset += CACHE_LINE) {
			prefetch(ahead + offset);
			sum += load64(page + offset);
		}
	}
	return sum;
}
