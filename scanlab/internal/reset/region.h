// A region allocator. Chunks are cut from blocks of growing size, and a freed chunk waits on the
// list for its power of two. A reset frees them all at once, and keeps only the first block.
#pragma once

#include "load.h"

#include <stdbool.h>

enum reset_variant { ALWAYS, FLAG, NO_BLOCKS, METHODS, KEEPER };

enum { SIZE_CLASSES = 11 }; // 16 bytes to 16 KiB

struct region;

struct region_methods {
	void *(*alloc)(struct region *region, size_t bytes);
	void (*free)(struct region *region, void *pointer);
	bool (*reset)(struct region *region);
};

struct region {
	const struct region_methods *methods;
	struct block *blocks; // the one being cut comes first
	struct block *keeper; // the first block, which a reset keeps
	size_t next_block_bytes;
	bool used; // since the last reset; only FLAG maintains it
	struct free_chunk *free_lists[SIZE_CLASSES];
};

void region_init(struct region *region, enum reset_variant variant);
void region_destroy(struct region *region);

// Like Go, it ends the process when there is no memory.
void *region_alloc(struct region *region, size_t bytes);
void region_free(void *pointer);

// Returns whether it cleared the free lists.
bool region_reset(struct region *region);
