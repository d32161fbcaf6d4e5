// A model of the server's buffer manager. Each block of a table is in a buffer, and as in
// shared_buffers, consecutive blocks need not be in consecutive buffers.
#pragma once

#include "page.h"

// What the server's buffer manager keeps for a buffer, a cache line each.
struct descriptor {
	uint32_t block;
	uint32_t next; // in the same hash chain
	uint32_t pins;
	uint32_t readers; // holders of the share lock on the page's contents
	uint16_t usage;   // this and state are for a pool that replaces pages
	uint16_t state;
	uint8_t padding[44];
};

struct hash_chain {
	uint32_t first;   // buffer
	uint32_t readers; // holders of the share lock on the chain
};

struct table {
	const uint8_t *buffers;
	uint32_t blocks;

	// A direct map from block to buffer, which prefetches, tuned and stream use.
	const uint32_t *buffer_of_block;

	// The server's hash table, which the executor uses. Each array has `blocks` entries.
	struct hash_chain *chains;
	struct descriptor *descriptors;

	// If not NULL, it chooses and pins the executor's pages, in place of a range of blocks.
	struct page_source *source;
};

struct page_source {
	// Returns false after the last page.
	bool (*pin_next)(struct page_source *source, uint32_t *buffer);
};

ALWAYS_INLINE const uint8_t *buffer_page(const struct table *table, uint32_t buffer)
{
	return table->buffers + (size_t)buffer * PAGE_BYTES;
}

ALWAYS_INLINE const uint8_t *table_page(const struct table *table, uint32_t block)
{
	return buffer_page(table, table->buffer_of_block[block]);
}

// Takes a pin or a share lock, by counting its holders.
ALWAYS_INLINE void acquire(uint32_t *holders)
{
	__atomic_fetch_add(holders, 1, __ATOMIC_SEQ_CST);
}

ALWAYS_INLINE void release(uint32_t *holders)
{
	__atomic_fetch_sub(holders, 1, __ATOMIC_SEQ_CST);
}

// A multiplicative hash of the block number, scaled to the number of chains.
ALWAYS_INLINE struct hash_chain *chain_of(const struct table *table, uint32_t block)
{
	uint64_t hash = block * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
	return &table->chains[(hash >> 32) * table->blocks >> 32];
}

// Fills in chains and descriptors from buffer_of_block.
void index_buffers(struct table table);

// Pins the buffer that holds a block, and returns its number.
uint32_t pin_block(const struct table *table, uint32_t block);
void unpin_buffer(const struct table *table, uint32_t buffer);

// The server holds a share lock on a page while it checks visibility.
void lock_buffer(const struct table *table, uint32_t buffer);
void unlock_buffer(const struct table *table, uint32_t buffer);
