#include "region.h"

#include <stdlib.h>

enum {
	MIN_CHUNK_BYTES = 16, // which keeps every chunk aligned for any type
	MAX_CHUNK_BYTES = MIN_CHUNK_BYTES << (SIZE_CLASSES - 1), // a larger one has its own block
	FIRST_BLOCK_BYTES = 2 * MAX_CHUNK_BYTES,
	MAX_BLOCK_BYTES = 8 << 20,
};

struct block {
	struct block *next;
	uint8_t *unused, *end;
	_Alignas(MIN_CHUNK_BYTES) uint8_t bytes[];
};

struct header {
	struct region *region;
	size_t bytes;
};

struct free_chunk {
	struct free_chunk *next;
};

// Each method is aligned to a cache line, so that its address cannot make one variant faster.
#define METHOD static OUT_OF_LINE __attribute__((aligned(64)))

static const struct region_methods light_methods, heavy_methods;

ALWAYS_INLINE int size_class(size_t bytes)
{
	return bytes <= MIN_CHUNK_BYTES ? 0 : 64 - __builtin_clzl((bytes - 1) / MIN_CHUNK_BYTES);
}

ALWAYS_INLINE size_t class_bytes(int class)
{
	return (size_t)MIN_CHUNK_BYTES << class;
}

ALWAYS_INLINE struct header *header_of(void *pointer)
{
	return (struct header *)pointer - 1;
}

ALWAYS_INLINE bool has_room(const struct block *block, size_t bytes)
{
	return block != NULL && (size_t)(block->end - block->unused) >= sizeof(struct header) + bytes;
}

ALWAYS_INLINE void *cut_chunk(struct region *region, struct block *block, size_t bytes)
{
	struct header *header = (struct header *)block->unused;

	*header = (struct header){region, bytes};
	block->unused += sizeof *header + bytes;
	return header + 1;
}

static struct block *insert_block(struct block **link, size_t bytes)
{
	struct block *block = malloc(sizeof *block + bytes);

	if (block == NULL)
		abort();
	*block = (struct block){*link, block->bytes, block->bytes + bytes};
	return *link = block;
}

static OUT_OF_LINE void add_block(struct region *region)
{
	insert_block(&region->blocks, region->next_block_bytes);
	if (region->keeper == NULL)
		region->keeper = region->blocks;
	if (region->next_block_bytes < MAX_BLOCK_BYTES)
		region->next_block_bytes *= 2;
}

static OUT_OF_LINE void *alloc_large(struct region *region, size_t bytes)
{
	if (region->blocks == NULL)
		add_block(region);
	return cut_chunk(region, insert_block(&region->blocks->next, sizeof(struct header) + bytes),
	                 bytes);
}

static OUT_OF_LINE void free_large(struct region *region, struct header *header)
{
	struct block **link = &region->blocks;

	while ((*link)->bytes != (uint8_t *)header)
		link = &(*link)->next;

	struct block *block = *link;

	*link = block->next;
	free(block);
}

static OUT_OF_LINE void free_all_but_keeper(struct region *region)
{
	for (struct block *block = region->blocks, *next; block != NULL; block = next) {
		next = block->next;
		if (block != region->keeper)
			free(block);
	}
	region->blocks = region->keeper;
	region->keeper->next = NULL;
	region->next_block_bytes = 2 * FIRST_BLOCK_BYTES;
}

ALWAYS_INLINE void *alloc_chunk(struct region *region, size_t bytes)
{
	if (unlikely(bytes > MAX_CHUNK_BYTES))
		return alloc_large(region, bytes);

	int class = size_class(bytes);
	struct free_chunk *chunk = region->free_lists[class];

	if (chunk != NULL) {
		region->free_lists[class] = chunk->next;
		return chunk;
	}
	if (!has_room(region->blocks, class_bytes(class)))
		add_block(region);
	return cut_chunk(region, region->blocks, class_bytes(class));
}

ALWAYS_INLINE void free_chunk(struct region *region, void *pointer)
{
	struct header *header = header_of(pointer);
	struct free_chunk *chunk = pointer;

	if (unlikely(header->bytes > MAX_CHUNK_BYTES)) {
		free_large(region, header);
		return;
	}
	chunk->next = region->free_lists[size_class(header->bytes)];
	region->free_lists[size_class(header->bytes)] = chunk;
}

ALWAYS_INLINE bool has_only_keeper(const struct region *region)
{
	return region->blocks == region->keeper && region->keeper->next == NULL;
}

ALWAYS_INLINE bool clear(struct region *region)
{
	// GCC would make a memset of this size a string instruction, which is many times slower.
#pragma GCC unroll 16
	for (int class = 0; class < SIZE_CLASSES; class ++)
		region->free_lists[class] = NULL;
	if (region->blocks != NULL) {
		region->keeper->unused = region->keeper->bytes;
		if (!has_only_keeper(region))
			free_all_but_keeper(region);
	}
	return true;
}

METHOD void *alloc_plain(struct region *region, size_t bytes)
{
	return alloc_chunk(region, bytes);
}

METHOD void free_plain(struct region *region, void *pointer)
{
	free_chunk(region, pointer);
}

METHOD bool reset_always(struct region *region)
{
	return clear(region);
}

METHOD void *alloc_flag(struct region *region, size_t bytes)
{
	region->used = true;
	return alloc_chunk(region, bytes);
}

METHOD bool reset_flag(struct region *region)
{
	if (!region->used)
		return false;
	region->used = false;
	return clear(region);
}

METHOD bool reset_no_blocks(struct region *region)
{
	if (region->blocks == NULL)
		return false;
	return clear(region);
}

METHOD bool reset_keeper(struct region *region)
{
	if (region->blocks == NULL ||
	    (has_only_keeper(region) && region->keeper->unused == region->keeper->bytes))
		return false;
	return clear(region);
}

// The light methods use only the keeper block, and no free list. A free, or an allocation that
// needs another block, switches the region to the heavy methods until the next reset.
METHOD void *alloc_light(struct region *region, size_t bytes)
{
	if (bytes <= MAX_CHUNK_BYTES && has_room(region->keeper, class_bytes(size_class(bytes))))
		return cut_chunk(region, region->keeper, class_bytes(size_class(bytes)));
	region->methods = &heavy_methods;
	return alloc_plain(region, bytes);
}

METHOD void free_light(struct region *region, void *pointer)
{
	region->methods = &heavy_methods;
	free_plain(region, pointer);
}

METHOD bool reset_light(struct region *region)
{
	if (region->keeper != NULL)
		region->keeper->unused = region->keeper->bytes;
	return false;
}

METHOD bool reset_heavy(struct region *region)
{
	region->methods = &light_methods;
	return clear(region);
}

static const struct region_methods light_methods = {alloc_light, free_light, reset_light};
static const struct region_methods heavy_methods = {alloc_plain, free_plain, reset_heavy};

void region_init(struct region *region, enum reset_variant variant)
{
	static const struct region_methods fixed[] = {
	    [ALWAYS] = {alloc_plain, free_plain, reset_always},
	    [FLAG] = {alloc_flag, free_plain, reset_flag},
	    [NO_BLOCKS] = {alloc_plain, free_plain, reset_no_blocks},
	    [KEEPER] = {alloc_plain, free_plain, reset_keeper},
	};

	*region = (struct region){
	    .methods = variant == METHODS ? &light_methods : &fixed[variant],
	    .next_block_bytes = FIRST_BLOCK_BYTES,
	};
}

void region_destroy(struct region *region)
{
	clear(region);
	free(region->keeper);
}

OUT_OF_LINE void *region_alloc(struct region *region, size_t bytes)
{
	return region->methods->alloc(region, bytes);
}

OUT_OF_LINE void region_free(void *pointer)
{
	struct region *region = header_of(pointer)->region;

	region->methods->free(region, pointer);
}

OUT_OF_LINE bool region_reset(struct region *region)
{
	// A uprobe on the entry can emulate a nop. It would have to single-step a load, at far more
	// cost.
	__asm__ volatile("nop" : "+r"(region));
	return region->methods->reset(region);
}
