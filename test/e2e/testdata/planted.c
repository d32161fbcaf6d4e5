/* A PostgreSQL module that adds COST_NS of CPU time to every query, all of it in planted_cost. */
#include "postgres.h"

#include <time.h>

#include "executor/executor.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

/* The process's own clock stands still while it waits for a CPU, so the cost is the same on a busy
 * host. */
static int64 cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * INT64CONST(1000000000) + now.tv_nsec;
}

static void planted_cost(QueryDesc *query)
{
	int64 end = cpu_time() + COST_NS;

	/* The inner loop keeps the time in this function, and out of the clock's system call. */
	while (cpu_time() < end)
		for (volatile int i = 0; i < 50000; i++)
			;
	standard_ExecutorEnd(query);
}

void _PG_init(void)
{
	ExecutorEnd_hook = planted_cost;
}
