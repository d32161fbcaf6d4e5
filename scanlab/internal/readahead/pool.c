#include "pool.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#define NO_BUFFER UINT32_MAX

enum { MAX_USAGE = 5 };
enum state { UNUSED, AWAITING_PAGE, HAS_PAGE };

void pool_init(struct pool *pool, uint8_t *memory, uint32_t buffers, int file)
{
	*pool = (struct pool){.table = {.buffers = memory, .blocks = buffers}, .file = file};
	pool->table.descriptors = (struct descriptor *)buffer_page(&pool->table, buffers);
	pool->table.chains = (struct hash_chain *)(pool->table.descriptors + buffers);
	pool_empty(pool);
}

void pool_empty(struct pool *pool)
{
	for (uint32_t i = 0; i < pool->table.blocks; i++) {
		pool->table.descriptors[i] = (struct descriptor){.state = UNUSED};
		pool->table.chains[i] = (struct hash_chain){.first = NO_BUFFER};
	}
	for (int i = 0; i < RING_BUFFERS; i++)
		pool->ring[i] = NO_BUFFER;
	pool->clock_hand = 0;
}

// Returns the link that leads to the block's buffer, or else the one that ends the chain.
static OUT_OF_LINE uint32_t *find_link(struct pool *pool, struct hash_chain *chain, uint32_t block)
{
	struct descriptor *descriptors = pool->table.descriptors;
	uint32_t *link = &chain->first;

	while (*link != NO_BUFFER && descriptors[*link].block != block)
		link = &descriptors[*link].next;
	return link;
}

// The clock sweep: finds an unpinned buffer whose usage count has run down to zero.
static uint32_t sweep_clock(struct pool *pool)
{
	for (;;) {
		uint32_t buffer = pool->clock_hand;
		struct descriptor *descriptor = &pool->table.descriptors[buffer];

		pool->clock_hand = (buffer + 1) % pool->table.blocks;
		if (descriptor->pins > 0)
			continue;
		if (descriptor->usage == 0)
			return buffer;
		descriptor->usage--;
	}
}

// A ring makes a scan reuse a few buffers, where it would otherwise push out all the others.
static uint32_t choose_victim(struct pool *pool)
{
	if (!pool->use_ring)
		return sweep_clock(pool);

	uint32_t *slot = &pool->ring[pool->ring_next];

	pool->ring_next = (pool->ring_next + 1) % RING_BUFFERS;
	if (*slot == NO_BUFFER || pool->table.descriptors[*slot].pins > 0)
		*slot = sweep_clock(pool);
	return *slot;
}

// Evicts a buffer's page, and links the buffer into the block's hash chain.
static OUT_OF_LINE uint32_t allocate_buffer(struct pool *pool, struct hash_chain *chain,
                                            uint32_t block)
{
	uint32_t buffer = choose_victim(pool);
	struct descriptor *descriptor = &pool->table.descriptors[buffer];

	if (descriptor->state != UNUSED) {
		struct hash_chain *old = chain_of(&pool->table, descriptor->block);

		acquire(&old->readers);
		*find_link(pool, old, descriptor->block) = descriptor->next;
		release(&old->readers);
	}
	*descriptor = (struct descriptor){block, .next = chain->first, .state = AWAITING_PAGE};
	return chain->first = buffer;
}

OUT_OF_LINE bool pool_pin(struct pool *pool, uint32_t block, uint32_t *buffer,
                          struct pool_stats *stats)
{
	struct hash_chain *chain = chain_of(&pool->table, block);

	acquire(&chain->readers);
	if ((*buffer = *find_link(pool, chain, block)) == NO_BUFFER)
		*buffer = allocate_buffer(pool, chain, block);

	struct descriptor *descriptor = &pool->table.descriptors[*buffer];

	acquire(&descriptor->pins);
	descriptor->usage += descriptor->usage < MAX_USAGE;
	release(&chain->readers);
	if (descriptor->state != HAS_PAGE) {
		stats->misses++;
		return false;
	}
	stats->hits++;
	return true;
}

OUT_OF_LINE bool pool_read(struct pool *pool, const uint32_t *buffers, int count,
                           struct pool_stats *stats)
{
	struct iovec vector[MAX_COMBINED];
	off_t offset = (off_t)pool->table.descriptors[buffers[0]].block * PAGE_BYTES;
	ssize_t got;

	for (int i = 0; i < count; i++)
		vector[i] = (struct iovec){(void *)buffer_page(&pool->table, buffers[i]), PAGE_BYTES};
	do
		got = count == 1 ? pread(pool->file, vector->iov_base, PAGE_BYTES, offset)
		                 : preadv(pool->file, vector, count, offset);
	while (got < 0 && errno == EINTR);
	stats->reads++;
	if (got != count * PAGE_BYTES) {
		stats->error = got < 0 ? errno : ENODATA;
		return false;
	}
	for (int i = 0; i < count; i++)
		pool->table.descriptors[buffers[i]].state = HAS_PAGE;
	return true;
}
