// A memory context owns allocations and frees them all at once.
#pragma once

#include <stddef.h>

struct context {
	struct chunk *chunks;
};

// Returns zeroed memory. Like Go, it ends the process when there is none.
void *context_alloc(struct context *context, size_t bytes);
void context_reset(struct context *context);
