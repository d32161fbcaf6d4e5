// Threads whose waits are known. It prints the address of rounds once two of them are about to
// sleep. For each byte of its input it works, and prints what the threads measured and "done".

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static

enum { MILLISECOND = 1000000 };

static pthread_barrier_t named;
static int cpu;
static volatile int rounds; // of work, for a labeler

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

// Returns how long it was off the CPU.
static long nap(long microseconds)
{
	long start = now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID);

	usleep(microseconds);
	return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID) - start;
}

FUNCTION long short_nap(void)
{
	return nap(100) + 1; // not a tail call
}

FUNCTION long longer_nap(void)
{
	return nap(500) + 1;
}

FUNCTION long long_nap(void)
{
	return nap(60000) + 1;
}

FUNCTION void *never_woken(void *unused)
{
	prctl(PR_SET_NAME, "asleep");
	pthread_barrier_wait(&named);
	pause();
	return unused;
}

// It has one long wait among short ones, which come in a fixed rhythm.
FUNCTION void *napper(void *unused)
{
	long start = now(CLOCK_MONOTONIC), shortest = 0, longer = 0;

	prctl(PR_SET_NAME, "napper");
	printf("long_nap %ld\n", long_nap());
	while (now(CLOCK_MONOTONIC) - start < 1000 * MILLISECOND) {
		shortest += short_nap();
		longer += longer_nap();
	}
	printf("short_nap %ld\nlonger_nap %ld\n", shortest, longer);
	printf("napper %ld\n", now(CLOCK_MONOTONIC) - start);
	return unused;
}

// Two of these share a CPU, and never block.
FUNCTION void *rival(void *name)
{
	long start = now(CLOCK_MONOTONIC);
	cpu_set_t one = {0};

	prctl(PR_SET_NAME, name);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	while (now(CLOCK_MONOTONIC) - start < 1000 * MILLISECOND)
		;
	printf("%s %ld\n", (char *)name, now(CLOCK_MONOTONIC) - start);
	return NULL;
}

FUNCTION int await_byte(void)
{
	char byte;

	return read(0, &byte, 1) == 1;
}

int main(void)
{
	pthread_t asleep, threads[3];

	setlinebuf(stdout);
	pthread_barrier_init(&named, NULL, 2);
	pthread_create(&asleep, NULL, never_woken, NULL);
	pthread_barrier_wait(&named);
	printf("%p\n", (void *)&rounds);
	while (await_byte()) {
		cpu = sched_getcpu();
		pthread_create(&threads[0], NULL, napper, NULL);
		pthread_create(&threads[1], NULL, rival, "rival1");
		pthread_create(&threads[2], NULL, rival, "rival2");
		for (int i = 0; i < 3; i++)
			pthread_join(threads[i], NULL);
		rounds++;
		puts("done");
	}
	return 0;
}
