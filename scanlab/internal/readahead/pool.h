// A buffer pool over one file: the engine's buffers, with reading and replacement added.
#pragma once

#include "buffer.h"

enum {
	RING_BUFFERS = 32, // 256 KiB, the server's ring for scans of large tables
	MAX_COMBINED = 16, // blocks in one read
};

struct pool {
	struct table table; // its count of blocks is the number of buffers
	int file;
	uint32_t clock_hand;
	bool use_ring;
	uint32_t ring[RING_BUFFERS];
	int ring_next;
};

// One scan's hits and misses in the pool, and its system calls.
struct pool_stats {
	uint64_t hits, misses, reads;
	int error; // an errno
};

enum { BYTES_PER_BUFFER = PAGE_BYTES + sizeof(struct descriptor) + sizeof(struct hash_chain) };

// A pool has at least RING_BUFFERS buffers, which is more than a scan ever pins.
void pool_init(struct pool *pool, uint8_t *memory, uint32_t buffers, int file);
void pool_empty(struct pool *pool);

// Pins the block's buffer, taking one if it has none. Returns whether the page is in it.
bool pool_pin(struct pool *pool, uint32_t block, uint32_t *buffer, struct pool_stats *stats);

// Fills the pinned buffers of consecutive blocks with one system call.
bool pool_read(struct pool *pool, const uint32_t *buffers, int count, struct pool_stats *stats);
