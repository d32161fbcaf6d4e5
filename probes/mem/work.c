#include "work.h"

#if defined(__x86_64__)
#define COUNT_DOWN "1: dec %0; jnz 1b"
#define FLUSH "clflush (%0)"
#define FENCE "mfence"
#elif defined(__aarch64__)
#define COUNT_DOWN "1: subs %0, %0, 1; b.ne 1b"
#define FLUSH "dc civac, %0"
#define FENCE "dsb sy"
#elif defined(__powerpc64__)
#define COUNT_DOWN "1: addic. %0, %0, -1; bne 1b"
#define FLUSH "dcbf 0, %0"
#define FENCE "sync"
#else
#error "cacheprof supports amd64, arm64 and ppc64le"
#endif

/* In assembly, so that no compiler has a say in the number of instructions. */
void work_loop(uint64_t turns)
{
	__asm__ volatile(COUNT_DOWN : "+r"(turns) : : "cc");
}

void *work_chase(void *from, size_t loads)
{
	while (loads--)
		from = *(void *volatile *)from;
	return from;
}

/* One load a line is enough to move the line, and keeps arithmetic from being the limit. */
uint64_t work_stream(const void *memory, size_t bytes)
{
	const volatile uint64_t *words = memory;
	uint64_t sum = 0;

	for (size_t i = 0; i < bytes / sizeof(*words); i += WORK_LINE / sizeof(*words))
		sum += words[i];
	return sum;
}

void work_prefetch(const char *memory, size_t bytes, size_t stride)
{
	for (size_t at = 0; at < bytes; at += stride) {
		__builtin_prefetch(memory + at);
		/* A core drops the prefetches for which it has no free fill buffer. */
		work_loop(100);
	}
}

void work_flush(const char *memory, size_t bytes, size_t stride)
{
	for (size_t at = 0; at < bytes; at += stride)
		__asm__ volatile(FLUSH : : "r"(memory + at) : "memory");
	__asm__ volatile(FENCE : : : "memory");
}
