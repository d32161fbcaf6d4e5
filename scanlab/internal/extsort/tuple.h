// Index tuples on a text key like gensort's: ten random printable characters.
#pragma once

#include "load.h"

enum { KEY_BYTES = 10 };

struct index_tuple {
	uint16_t block_high, block_low, item; // where the row is in the heap
	uint16_t bytes;
	uint8_t varlena_header;
	uint8_t key[KEY_BYTES];
	uint8_t padding[5];
};

// On a tape, a tuple follows its length.
enum { RECORD_BYTES = sizeof(uint32_t) + sizeof(struct index_tuple) };

// What the sort moves about, while the tuples stay where they are.
struct sort_item {
	struct index_tuple *tuple;
	uint64_t prefix; // of the key, which settles most comparisons without the tuple
	uint32_t run;    // that it came from, in the merge
};

ALWAYS_INLINE struct sort_item item_of(struct index_tuple *tuple, uint32_t run)
{
	return (struct sort_item){tuple, __builtin_bswap64(load64(tuple->key)), run};
}

void form_index_tuple(struct index_tuple *tuple, uint64_t row);
uint64_t index_tuple_checksum(const struct index_tuple *tuple);

// Orders by key and then by place in the heap, so no two tuples are equal.
typedef int comparator(const struct sort_item *a, const struct sort_item *b);
comparator compare_index_tuples;
