#include "timed.h"

enum vectors widest_vectors(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f"))
		return VECTORS_AVX512;
	if (__builtin_cpu_supports("avx2"))
		return VECTORS_AVX2;
#endif
	return VECTORS_BASE;
}

void time_loads(const uint8_t *memory, size_t bytes, const uint32_t *offsets, uint64_t *ticks,
                int count, bool flushed)
{
	for (size_t offset = 0; !flushed && offset < bytes; offset += CACHE_LINE)
		(void)*(const volatile uint8_t *)(memory + offset);
	for (int i = 0; flushed && i < count; i++)
		flush_line(memory + offsets[i]);
	for (int i = 0; i < count; i++)
		ticks[i] = time_load(memory + offsets[i]);
}
