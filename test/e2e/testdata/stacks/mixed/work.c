#include "_cgo_export.h"

static volatile long sink;

static inline __attribute__((always_inline)) void c_inlined(long n)
{
	for (long i = 0; i < n; i++)
		sink += i;
}

__attribute__((noipa)) static void c_inner(long n)
{
	/* Leave no trace of Go in the registers that hold its frame pointer and g. */
#if defined(__x86_64__)
	__asm__ volatile("xor %%ebp, %%ebp; xor %%r14d, %%r14d" ::: "rbp", "r14");
#elif defined(__aarch64__)
	__asm__ volatile("mov x28, 0" ::: "x28");
#else
	__asm__ volatile("li 30, 0" ::: "r30");
#endif
	c_inlined(n);
}

long c_outer(long n)
{
	c_inner(n);
	return sink;
}

void c_calls_go(void)
{
	calledFromC();
}
