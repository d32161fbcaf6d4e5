// Loops whose time waiting for memory is known. Each runs for a given CPU time on some data, and
// briefly on data that fits L1. What a step takes longer there is waiting.
//
//	waits MILLISECONDS MEBIBYTES SCENE...
//
// prints "SCENE CPU_NS WAIT_NS" for each scene, which is also the name of its function.
// In place of a scene, "await" prints "ready" and reads a line.
// With two memory nodes, the array first is on node 0 and second on node 1.

#define _GNU_SOURCE
#include <linux/mempolicy.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SCENE __attribute__((noipa)) static uint64_t
#define MOST_WORDS (16 << 20)
#define SMALL_WORDS 512
#define L2_WORDS (16 << 10)
#define LINE_WORDS 8
#define STEPS 20000

typedef uint64_t vector __attribute__((vector_size(16)));

// No huge page of these two holds anything else, which could have put it on another node.
_Alignas(2 << 20) uint64_t first[MOST_WORDS], second[MOST_WORDS];
_Alignas(128) uint64_t small[SMALL_WORDS], medium[L2_WORDS];
static uint64_t *heap;

// Not a global's address, so the loop has to load it.
static struct {
	uint64_t *slots, mask;
} table;

static inline uint64_t next_random(uint64_t x)
{
	return x * 6364136223846793005 + 1442695040888963407;
}

// Each address needs the load before it.
SCENE dependent(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++)
		x = next_random(x + data[x >> 36 & mask]);
	return x;
}

SCENE independent(uint64_t *data, uint64_t mask, uint64_t x)
{
	uint64_t sum = 0;

	for (int i = 0; i < STEPS; i++) {
		x = next_random(x);
		sum += data[x >> 36 & mask];
	}
	return x + sum;
}

// The load overwrites its own address.
SCENE chase(uint64_t *data, uint64_t mask, uint64_t x)
{
	uint64_t *p = &data[(x >> 36 & mask) & -LINE_WORDS];

	for (int i = 0; i < STEPS; i++)
		p = (uint64_t *)*p;
	return next_random(x + (uint64_t)p);
}

// Looks for an empty slot. What comes next depends on a branch, and the load is in a comparison.
SCENE probe(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++) {
		x = next_random(x);
		for (uint64_t slot = x >> 36 & mask; data[slot]; slot = (slot + 1) & mask)
			x++;
	}
	return x;
}

// The load overwrites a base that came from memory.
SCENE lookup(uint64_t key)
{
	return table.slots[key >> 36 & table.mask];
}

static uint64_t lookups(uint64_t *data, uint64_t mask, uint64_t x)
{
	table.slots = data, table.mask = mask;
	for (int i = 0; i < STEPS; i++)
		x = next_random(x + lookup(x));
	return x;
}

SCENE stores(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++) {
		x = next_random(x);
		data[(x >> 36 & mask) | 1] = x;
	}
	return x;
}

SCENE vectors(uint64_t *data, uint64_t mask, uint64_t x)
{
	vector sum = {};

	for (int i = 0; i < STEPS; i++) {
		sum ^= ((vector *)data)[(x >> 36 & mask) / 2];
		x = next_random(x + sum[0] + sum[1]);
	}
	return x;
}

// Reads one word of each line in turn.
SCENE scan(uint64_t *data, uint64_t mask, uint64_t x)
{
	uint64_t start = x >> 36 & mask;

	for (uint64_t i = 0; i < STEPS; i++)
		x += data[(start + i * LINE_WORDS) & mask];
	return next_random(x);
}

// Reads every byte in turn, so slowly that the CPU has fetched each line by the time it is needed.
SCENE slow_scan(uint64_t *data, uint64_t mask, uint64_t x)
{
	static uint64_t next;
	volatile uint8_t *bytes = (uint8_t *)data;

	for (int i = 0; i < STEPS / 4096; i++, next += 4096)
		for (volatile uint8_t *p = bytes + (next & mask * 8), *end = p + 4096; p < end; p++)
			x += *p == 10;
	return x;
}

// One instruction reads the first few lines 63 times for each time that it reads any line.
SCENE mixed(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++)
		x = next_random(x + data[x >> 36 & (mask >> (i % 64 ? 63 : 0) | (SMALL_WORDS - 1))]);
	return x;
}

SCENE arithmetic(uint64_t *data, uint64_t mask, uint64_t x)
{
	(void)data;
	for (int i = 0; i < STEPS; i++)
		x = next_random(x ^ x >> 29) + mask;
	return x;
}

// The same loops under other names, for other data.
SCENE in_l1(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++)
		x = next_random(x + data[x >> 36 & mask]);
	return x;
}

SCENE in_l2(uint64_t *data, uint64_t mask, uint64_t x)
{
	for (int i = 0; i < STEPS; i++)
		x = next_random(x + data[x >> 36 & mask]);
	return x;
}

// A loop takes STEPS steps over mask + 1 words, and returns where to go on.
typedef uint64_t loop(uint64_t *data, uint64_t mask, uint64_t x);

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

// Links the first words of all lines into one cycle, in the order of a full-period generator.
static void link_lines(uint64_t *data, uint64_t words)
{
	for (uint64_t line = 0, lines = words / LINE_WORDS; line < lines; line++)
		data[line * LINE_WORDS] = (uint64_t)&data[next_random(line) % lines * LINE_WORDS];
}

static void place(uint64_t *data, uint64_t words, int node)
{
	unsigned long nodes = 1UL << node;

	// This fails, and no harm done, if there is no such node.
	syscall(SYS_mbind, data, words * sizeof(*data), MPOL_BIND, &nodes, 8 * sizeof(nodes), 0);
	link_lines(data, words);
}

static void run(const char *name, loop *loop, uint64_t *data, uint64_t words, double duration)
{
	static uint64_t x = 1;
	double fastest = 1e18, start = cpu_time(), elapsed = 0;
	int bursts = 0;

	for (int i = 0; i < 8; i++) {
		double before = cpu_time();
		x = loop(small, SMALL_WORDS - 1, x);
		double took = cpu_time() - before;
		if (took < fastest)
			fastest = took;
	}
	for (bursts = 8; elapsed < duration; elapsed = cpu_time() - start)
		for (int i = 0; i < 8; i++, bursts++)
			x = loop(data, words - 1, x);
	printf("%s %.0f %.0f\n", name, elapsed, words <= L2_WORDS ? 0 : elapsed - bursts * fastest);
}

int main(int argc, char **argv)
{
	uint64_t words = argc > 3 ? strtoull(argv[2], NULL, 10) << 17 : 0;
	if (!words || words > MOST_WORDS || words & (words - 1))
		return 2;

	heap = sbrk(words * sizeof(*heap) + 65536);
	heap += -(uint64_t)heap % 65536 / sizeof(*heap);
	place(first, words, 0);
	place(second, words, 1);
	link_lines(heap, words);
	link_lines(small, SMALL_WORDS);
	link_lines(medium, L2_WORDS);

	struct {
		const char *name;
		loop *loop;
		uint64_t *data, words;
	} scenes[] = {
	    {"dependent", dependent, first, words}, {"independent", independent, second, words},
	    {"chase", chase, heap, words},          {"probe", probe, first, words},
	    {"lookup", lookups, second, words},     {"stores", stores, second, words},
	    {"vectors", vectors, first, words},     {"scan", scan, second, words},
	    {"mixed", mixed, first, words},         {"arithmetic", arithmetic, small, SMALL_WORDS},
	    {"in_l1", in_l1, small, SMALL_WORDS},   {"in_l2", in_l2, medium, L2_WORDS},
	    {"slow_scan", slow_scan, first, words},
	};
	for (int arg = 3; arg < argc; arg++) {
		if (!strcmp(argv[arg], "await") && (puts("ready") < 0 || fflush(stdout) || getchar() < 0))
			return 1;
		for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
			if (!strcmp(argv[arg], scenes[i].name))
				run(scenes[i].name, scenes[i].loop, scenes[i].data, scenes[i].words,
				    atof(argv[1]) * 1e6);
	}
	return 0;
}
