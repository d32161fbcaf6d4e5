#pragma once

#define CACHE_LINE 64

ALWAYS_INLINE void prefetch(const uint8_t *p)
{
	__asm__ volatile("prfm pldl1keep, [%0]" : : "r"(p));
}

ALWAYS_INLINE void flush_line(const uint8_t *p)
{
	__asm__ volatile("dc civac, %0; dsb sy" : : "r"(p) : "memory");
}

ALWAYS_INLINE uint64_t fenced_ticks(void)
{
	uint64_t ticks;
	__asm__ volatile("dsb ld; isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
	return ticks;
}

// A return address may be signed. XPACLRI strips it, and is a no-op before Armv8.3.
ALWAYS_INLINE uintptr_t return_address(void *const *frame)
{
	register uintptr_t address __asm__("x30") = (uintptr_t)frame[1];
	__asm__("hint #7" : "+r"(address));
	return address;
}
