/*
 * Stops itself, and then runs the kinds of code that are hard to unwind, for a
 * test that checks the stack at every instruction.
 */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

KEEP static long leaf(long n)
{
	return 3 * n + 1;
}

KEEP static long leaf_with_frame(long n)
{
	volatile long values[100];

	values[n] = n;
	return values[n];
}

KEEP static long tail_call(long n)
{
	return leaf(n + 1);
}

KEEP static long early_return(long n)
{
	if (n == 0)
		return 0;
	return leaf(n) + early_return(n - 1) * leaf_with_frame(n);
}

KEEP static long variable_frame(long n)
{
	char *bytes = alloca(n);

	memset(bytes, 1, n);
	return leaf(bytes[sink & 1]) + 1;
}

KEEP static long realigned_frame(long n)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *bytes = alloca(n);

	aligned[n] = bytes[0] = 1;
	return leaf(aligned[n]) + 1;
}

KEEP static long large_frame(long n)
{
	volatile char bytes[40000];

	bytes[n] = 1;
	return leaf(bytes[n]) + 1;
}

static int compare(const void *a, const void *b)
{
	return leaf(*(const int *)a) - leaf(*(const int *)b);
}

static void handler(int signal)
{
	sink = leaf(signal) + 1;
}

int main(void)
{
	int numbers[] = {2, 1};
	struct timespec now;

	signal(SIGUSR1, handler);
	/* The loader takes long to bind a function, so only clock_getres is left to it. */
	qsort(numbers, variable_frame(2) / 3, sizeof(int), compare);
	kill(getpid(), SIGSTOP);

	sink =
	    tail_call(1) + early_return(2) + variable_frame(32) + realigned_frame(8) + large_frame(1);
	qsort(numbers, 2, sizeof(int), compare);
	/* Unlike clock_gettime, this never starts again when the clock ticks. */
	clock_getres(CLOCK_MONOTONIC, &now);
	kill(getpid(), SIGUSR1);
	kill(getpid(), SIGKILL);
}
