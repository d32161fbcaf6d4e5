#pragma once

#include <stdint.h>

// Reads the first word of `lines` cache lines at each of `count` offsets, and returns their sum.
// With a distance, offsets must have that many entries beyond count.
uint64_t walk_tuples(const uint8_t *memory, const uint32_t *offsets, int count, int lines,
                     int distance);
