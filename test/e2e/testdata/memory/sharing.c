// Two workers, each on its own CPU, that use cache lines in known ways.
//
//	sharing MILLISECONDS SCENE...

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LINE _Alignas(128)
#define WORK __attribute__((noipa)) static void
#define STEPS 100000

typedef volatile uint64_t word;

LINE struct {
	word hits, misses;
} adjacent;

LINE struct {
	struct {
		word count;
	} slots[2];
} plain;

LINE struct {
	word stamp, limit;
} bystander;

LINE word common[16];

struct {
	LINE word count;
} padded[2];

LINE word constants[16] = {1};

WORK count_atomically(word *counter)
{
	for (int i = 0; i < STEPS; i++)
		__atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
}

WORK count_plainly(word *counter)
{
	for (int i = 0; i < STEPS; i++)
		++*counter;
}

WORK only_write(word *place)
{
	for (int i = 0; i < STEPS; i++)
		*place = i;
}

WORK only_read(word *place)
{
	for (int i = 0; i < STEPS; i++)
		(void)*place;
}

struct worker {
	void (*work)(word *);
	word *data;
	int index;
};

static double duration;

// Pins the caller to the nth of the CPUs that it may use.
static void pin(int n)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && n-- == 0)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct timespec used;

	pin(worker->index);
	do {
		worker->work(worker->data);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (used.tv_sec * 1e3 + used.tv_nsec / 1e6 < duration);
	return NULL;
}

static void threads(void (*work0)(word *), word *data0, void (*work1)(word *), word *data1)
{
	struct worker workers[] = {{work0, data0, 0}, {work1, data1, 1}};
	pthread_t ids[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&ids[i], NULL, run, &workers[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(ids[i], NULL);
}

// Each process maps the same memory, at an address of its own, and counts in its own word.
static void processes(const char *name, int flags)
{
	const int size = 1 << 16;
	int fd = memfd_create(name, 0);

	if (ftruncate(fd, size))
		exit(1);
	char *room = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 2; i++) {
		if (fork())
			continue;
		char *at = room + (flags == MAP_SHARED ? i * size : 0);
		word *data = mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0);
		run(&(struct worker){count_atomically, &data[32 + i], i});
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	duration = argc > 1 ? atof(argv[1]) : 0;
	for (int arg = 2; arg < argc; arg++) {
		const char *scene = argv[arg];
		if (!strcmp(scene, "false"))
			threads(count_atomically, &adjacent.hits, count_atomically, &adjacent.misses);
		else if (!strcmp(scene, "plain"))
			threads(count_plainly, &plain.slots[0].count, count_plainly, &plain.slots[1].count);
		else if (!strcmp(scene, "bystander"))
			threads(only_write, &bystander.stamp, only_read, &bystander.limit);
		else if (!strcmp(scene, "true"))
			threads(count_atomically, common, count_atomically, common);
		else if (!strcmp(scene, "padded"))
			threads(count_atomically, &padded[0].count, count_atomically, &padded[1].count);
		else if (!strcmp(scene, "read-only"))
			threads(only_read, &constants[0], only_read, &constants[1]);
		else if (!strcmp(scene, "processes"))
			processes("shared", MAP_SHARED);
		else if (!strcmp(scene, "private"))
			processes("private", MAP_PRIVATE);
		else
			return 2;
	}
	return 0;
}
