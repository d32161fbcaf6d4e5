#pragma once

#define CACHE_LINE 64

ALWAYS_INLINE void prefetch(const uint8_t *p)
{
	__asm__ volatile("prefetcht0 %0" : : "m"(*p));
}

ALWAYS_INLINE void flush_line(const uint8_t *p)
{
	__asm__ volatile("clflush %0; mfence" : : "m"(*p) : "memory");
}

ALWAYS_INLINE uint64_t fenced_ticks(void)
{
	uint32_t low, high;
	__asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

ALWAYS_INLINE uintptr_t return_address(void *const *frame)
{
	return (uintptr_t)frame[1];
}
