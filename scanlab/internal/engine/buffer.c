// These pins and locks never wait, as in a server that runs one query. They are here for their
// cost: cache misses, and atomic instructions that delay the loads around them.
#include "buffer.h"

void index_buffers(struct table table)
{
	for (uint32_t block = 0; block < table.blocks; block++) {
		struct hash_chain *chain = chain_of(&table, block);
		uint32_t buffer = table.buffer_of_block[block];

		table.descriptors[buffer] = (struct descriptor){block, .next = chain->first};
		chain->first = buffer;
	}
}

uint32_t pin_block(const struct table *table, uint32_t block)
{
	struct hash_chain *chain = chain_of(table, block);

	acquire(&chain->readers);

	// Every block is in a buffer, so the walk ends.
	uint32_t buffer = chain->first;

	while (table->descriptors[buffer].block != block)
		buffer = table->descriptors[buffer].next;
	acquire(&table->descriptors[buffer].pins);
	release(&chain->readers);
	return buffer;
}

void unpin_buffer(const struct table *table, uint32_t buffer)
{
	release(&table->descriptors[buffer].pins);
}

void lock_buffer(const struct table *table, uint32_t buffer)
{
	acquire(&table->descriptors[buffer].readers);
}

void unlock_buffer(const struct table *table, uint32_t buffer)
{
	release(&table->descriptors[buffer].readers);
}
