#include "walk.h"
#include "load.h"

// A prefetcher needs time to run ahead. These dependent multiplications give it some 10 ns a
// tuple, as the lightest of queries would.
ALWAYS_INLINE uint64_t simulate_work(uint64_t zero)
{
#pragma GCC unroll 8
	for (int i = 0; i < 8; i++) {
		zero *= zero;
		__asm__ volatile("" : "+r"(zero));
	}
	return zero;
}

// Every address depends on the load before it, through a value that is always zero. So the CPU
// can't overlap two misses by running ahead, and only a prefetch hides one.
ALWAYS_INLINE uint64_t walk(const uint8_t *memory, const uint32_t *offsets, int count, int lines,
                            int distance)
{
	uint64_t sum = 0, zero = 0;

	for (int i = 0; i < count; i++) {
		if (distance > 0)
			for (int line = 0; line < lines; line++)
				prefetch(memory + offsets[i + distance] + line * CACHE_LINE + zero);
		for (int line = 0; line < lines; line++) {
			uint64_t word = load64(memory + offsets[i] + line * CACHE_LINE + zero);

			sum += word;
			zero = word >> 63;
		}
		zero = simulate_work(zero);
	}
	return sum;
}

static OUT_OF_LINE uint64_t walk_unaided(const uint8_t *memory, const uint32_t *offsets, int count,
                                         int lines)
{
	return walk(memory, offsets, count, lines, 0);
}

uint64_t walk_tuples(const uint8_t *memory, const uint32_t *offsets, int count, int lines,
                     int distance)
{
	if (distance == 0)
		return walk_unaided(memory, offsets, count, lines);
	return walk(memory, offsets, count, lines, distance);
}
