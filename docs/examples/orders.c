// Two threads each count requests, and then add up their orders. docs/walkthrough.md finds
// the two faults. -DPADDED fixes the first, and -DARRAY the second.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define ORDERS (1 << 21)
#ifndef PASSES
#define PASSES 6
#define REQUESTS 100000000
#endif

struct order {
	struct order *next;
	long price;
	char customer[48];
};

struct order orders[2][ORDERS];
struct order *first[2];
long totals[2];

struct {
	atomic_long requests;
#ifdef PADDED
	char padding[120];
#endif
} _Alignas(128) stats[2];

// Links the orders in no order of address, as a list ends up after many inserts and deletes.
static void load_orders(int worker)
{
	for (uint32_t i = 0, at = 0; i < ORDERS; i++) {
		at = (at * 1664525 + 1013904223) % ORDERS;
		orders[worker][at].price = i;
		orders[worker][at].next = first[worker];
		first[worker] = &orders[worker][at];
	}
}

__attribute__((noipa)) static long add_prices(int worker)
{
	long total = 0;

#ifdef ARRAY
	for (struct order *o = orders[worker]; o < orders[worker] + ORDERS; o++)
#else
	for (struct order *o = first[worker]; o; o = o->next)
#endif
		total += o->price;
	return total;
}

__attribute__((noipa)) static void count_requests(int worker)
{
	for (int i = 0; i < REQUESTS; i++)
		stats[worker].requests++;
}

// Gives each worker its own CPU, since threads that take turns on one do not contend.
static void pin(int worker)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0, n = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && n++ != worker)
			CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *work(void *argument)
{
	int worker = (intptr_t)argument;

	pin(worker);
	count_requests(worker);
	load_orders(worker);
	for (int pass = 0; pass < PASSES; pass++)
		totals[worker] = add_prices(worker);
	return NULL;
}

int main(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, work, (void *)1))
		return 1;
	work(0);
	pthread_join(other, NULL);
	return totals[0] != (long)ORDERS * (ORDERS - 1) / 2 || totals[1] != totals[0];
}
