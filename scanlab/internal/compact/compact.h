#pragma once

#include <stdbool.h>
#include <stdint.h>

// Each works through `count` adjacent pages, and returns how many tuples it changed or looked at.
uint64_t delete_tenth(uint8_t *pages, int count);
uint64_t prune_pages(uint8_t *pages, int count, bool upward, bool prefetching);
uint64_t defragment_pages(uint8_t *pages, int count, bool prefetching);
