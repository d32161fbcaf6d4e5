// Allocates, frees and resets at random in every variant, and checks that no chunk is ever
// given out twice or overwritten. The sanitizers find leaks and stray writes.
#include <assert.h>

#include "../region.c"

enum { LIVE = 64, STEPS = 20000 };

struct live {
	uint8_t *bytes;
	size_t length;
};

static void check(const struct live *chunk, uint8_t fill)
{
	for (size_t i = 0; chunk->bytes != NULL && i < chunk->length; i++)
		assert(chunk->bytes[i] == fill);
}

static void stress(enum reset_variant variant)
{
	struct live live[LIVE] = {0};
	struct region region;

	region_init(&region, variant);
	for (int step = 0, until_reset = 0; step < STEPS; step++) {
		int i = rand() % LIVE;

		check(&live[i], i);
		if (until_reset-- == 0) {
			region_reset(&region);
			assert(region.blocks == region.keeper);
			assert(region.keeper == NULL ||
			       (region.keeper->next == NULL && region.keeper->unused == region.keeper->bytes));
			for (int class = 0; class < SIZE_CLASSES; class ++)
				assert(region.free_lists[class] == NULL);
			memset(live, 0, sizeof live);
			until_reset = rand() % (1 << rand() % 9);
		} else if (live[i].bytes != NULL) {
			region_free(live[i].bytes);
			live[i].bytes = NULL;
		} else {
			size_t length = rand() % (1 << rand() % 17);

			live[i] = (struct live){memset(region_alloc(&region, length), i, length), length};
			assert((uintptr_t)live[i].bytes % MIN_CHUNK_BYTES == 0);
		}
	}

	void *freed = region_alloc(&region, 100);

	region_free(freed);
	assert(region_alloc(&region, 128) == freed);
	region_destroy(&region);
}

int main(void)
{
	for (int variant = ALWAYS; variant <= KEEPER; variant++)
		stress(variant);
}
