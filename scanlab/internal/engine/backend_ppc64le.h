#pragma once

#define CACHE_LINE 128

ALWAYS_INLINE void prefetch(const uint8_t *p)
{
	__asm__ volatile("dcbt 0, %0" : : "r"(p));
}

ALWAYS_INLINE void flush_line(const uint8_t *p)
{
	__asm__ volatile("dcbf 0, %0; sync" : : "r"(p) : "memory");
}

ALWAYS_INLINE uint64_t fenced_ticks(void)
{
	uint64_t ticks;
	__asm__ volatile("lwsync; isync; mftb %0; isync" : "=r"(ticks) : : "memory");
	return ticks;
}

// A function saves its link register in its caller's frame.
ALWAYS_INLINE uintptr_t return_address(void *const *frame)
{
	void *const *caller = frame[0];
	return (uintptr_t)caller[2];
}
