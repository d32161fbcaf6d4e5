#pragma once

#include "scan.h"

// Loads a word from every cache line of the blocks, and returns their sum.
ENGINE uint64_t stream_pages(const struct table *table, uint32_t first, uint32_t end);
