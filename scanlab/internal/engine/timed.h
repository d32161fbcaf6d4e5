// Timed loads: a cache-miss figure for hosts without hardware counters.
#pragma once

#include "scan.h"

// The table of stacks can't fill: the engine has no recursion, and far fewer paths to a load.
enum { MAX_STACK_DEPTH = 16, MAX_STACKS = 1024 };

struct load_stack {
	uintptr_t pcs[MAX_STACK_DEPTH]; // return addresses, leaf first, then zeros
	uint64_t timed, slow;
};

struct sampler {
	uint64_t threshold; // a load that takes more ticks is slow
	uint64_t random;
	uint64_t scheduled;                   // loads made, up to and including the next one to time
	uint64_t countdown;                   // loads until that one
	struct load_stack stacks[MAX_STACKS]; // a hash table
};

ALWAYS_INLINE uint64_t time_load(const uint8_t *p)
{
	uint64_t start = fenced_ticks();

	(void)*(const volatile uint8_t *)p;
	return fenced_ticks() - start;
}

// Times a load at each offset. First it flushes those lines from the caches, or else reads all the
// bytes to cache them. Both are in one call, so that the thread is unlikely to change CPU between.
void time_loads(const uint8_t *memory, size_t bytes, const uint32_t *offsets, uint64_t *ticks,
                int count, bool flushed);

// scan_plan and scan_pages, in the copy of the engine that times its loads.
void timed_scan_plan(struct scan *scan);
void timed_scan_pages(struct scan *scan, struct sampler *sampler, struct table table,
                      uint32_t first, uint32_t end);
