#include "tuple.h"

enum { ROWS_PER_PAGE = 60, PRINTABLE = '~' - ' ' + 1 };

// The finalizer of SplitMix64.
ALWAYS_INLINE uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

OUT_OF_LINE void form_index_tuple(struct index_tuple *tuple, uint64_t row)
{
	uint32_t block = row / ROWS_PER_PAGE;
	uint64_t fraction = mix(row * 0x9e3779b97f4a7c15);

	*tuple = (struct index_tuple){
	    .block_high = block >> 16,
	    .block_low = block,
	    .item = row % ROWS_PER_PAGE + 1,
	    .bytes = sizeof *tuple,
	    .varlena_header = (1 + KEY_BYTES) << 1 | 1,
	};
	for (int i = 0; i < KEY_BYTES; i++) {
		unsigned __int128 scaled = (unsigned __int128)fraction * PRINTABLE;

		tuple->key[i] = ' ' + (scaled >> 64);
		fraction = scaled;
	}
}

uint64_t index_tuple_checksum(const struct index_tuple *tuple)
{
	uint64_t checksum = 0;

	for (size_t i = 0; i < sizeof *tuple; i += sizeof checksum)
		checksum = mix(checksum ^ load64((const uint8_t *)tuple + i));
	return checksum;
}

ALWAYS_INLINE uint64_t heap_tid(const struct index_tuple *tuple)
{
	return (uint64_t)tuple->block_high << 32 | (uint64_t)tuple->block_low << 16 | tuple->item;
}

OUT_OF_LINE int compare_index_tuples(const struct sort_item *a, const struct sort_item *b)
{
	if (likely(a->prefix != b->prefix))
		return a->prefix < b->prefix ? -1 : 1;
	// Quicksort meets its pivot once a partition, which is no reason to fetch the tuple.
	if (a->tuple == b->tuple)
		return 0;

	int order = memcmp(a->tuple->key, b->tuple->key, KEY_BYTES);
	uint64_t first = heap_tid(a->tuple), second = heap_tid(b->tuple);

	return order != 0 ? order : (first > second) - (first < second);
}
