#include "context.h"

#include <stdlib.h>

struct chunk {
	struct chunk *next;
	max_align_t bytes[];
};

void *context_alloc(struct context *context, size_t bytes)
{
	struct chunk *chunk = calloc(1, sizeof *chunk + bytes);
	if (chunk == NULL)
		abort();
	chunk->next = context->chunks;
	context->chunks = chunk;
	return chunk->bytes;
}

void context_reset(struct context *context)
{
	while (context->chunks != NULL) {
		struct chunk *chunk = context->chunks;
		context->chunks = chunk->next;
		free(chunk);
	}
}
