// Readers pin a range of blocks in the pool for the scan engine, which unpins them.
#pragma once

#include "pool.h"

enum reader_kind { BLOCK, STREAM, STREAM_FAST, STREAM_PREFETCH, STREAM_FAST_PREFETCH };

enum { QUEUE_SIZE = 2 * MAX_COMBINED };

struct reader {
	struct page_source source;
	struct pool *pool;
	struct pool_stats stats;

	// As in the server, a stream learns its blocks from a callback and can't assume their order.
	bool (*next_block)(struct reader *reader, uint32_t *block);
	uint32_t next, end;

	// The rest is for streams. Each keeps up to distance blocks ahead of the engine.
	int distance;
	bool on_fast_path;
	uint32_t pending_first; // blocks that are known but not yet pinned
	int pending_count;
	struct queued {
		uint32_t buffer;
		int to_read; // buffers that one read must fill, from this one on
	} queue[QUEUE_SIZE];
	unsigned oldest;
	int queued;
};

void reader_init(struct reader *reader, enum reader_kind kind);
