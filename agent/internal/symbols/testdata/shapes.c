/* Inlined calls, static functions and imports, to be named. It is never run. */
#include <stdio.h>
#include <stdlib.h>

static volatile long sink;

static inline __attribute__((always_inline)) long innermost(long n)
{
	sink = n;
	return sink * n;
}

static inline __attribute__((always_inline)) long middle(long n)
{
	long sum = 0;

	for (long i = 0; i < n; i++)
		sum += innermost(i);
	return sum;
}

__attribute__((noipa)) long exported(long n)
{
	return middle(n) + 1;
}

__attribute__((noipa)) static long hidden(long n)
{
	if (n < 0)
		abort();
	return middle(n) + exported(n);
}

__attribute__((noinline)) static long specialised(long n, long factor)
{
	return middle(n * factor);
}

int main(int argc, char **argv)
{
	puts(argv[0]);
	return hidden(argc) + specialised(argc, 7) + specialised(argc + 1, 7);
}
