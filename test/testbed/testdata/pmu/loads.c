// A workload whose hardware events are known, for a guest with the scripted PMU.
// Each argument is a phase: FUNCTION,MEMORY,TICKS,MISS_PERCENT,IPC_PERCENT. See testbed.Phase.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "script.h"

#define BYTES (1 << 20)
#define FUNCTION static __attribute__((noipa)) void

// Makes the line that it stands on the place of the script's loads.
#define LOAD_HERE(script)                                                                          \
	__asm__ volatile("1: lea 1b(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"                          \
	                 : "=r"((script)->ip), "=m"((script)->sp), "=m"((script)->bp))

FUNCTION scan(struct script *script)
{
	FOLLOW(script);
}

FUNCTION probe(struct script *script)
{
	FOLLOW(script);
}

FUNCTION sort(struct script *script)
{
	FOLLOW(script);
}

FUNCTION enter_kernel(struct script *script)
{
	int file = open("/proc/" SCRIPT_FILE, O_WRONLY);

	if (write(file, script, sizeof(*script)) < 0)
		err(1, "/proc/" SCRIPT_FILE);
	close(file);
}

FUNCTION load_and_return(struct script *script)
{
	LOAD_HERE(script);
}

FUNCTION skid_to_caller(struct script *script)
{
	load_and_return(script);
	FOLLOW(script);
}

FUNCTION skid_to_callee(struct script *script)
{
	FOLLOW(script);
}

FUNCTION load_and_call(struct script *script)
{
	LOAD_HERE(script);
	skid_to_callee(script);
}

static const struct {
	const char *name;
	void (*run)(struct script *);
} functions[] = {
    {"scan", scan},
    {"probe", probe},
    {"sort", sort},
    {"kernel_copy", enter_kernel},
    {"load_and_return", skid_to_caller},
    {"load_and_call", load_and_call},
};

// Returns memory on a node, or where the process's policy puts it if the node is -1.
// Naming a node also moves the process to CPU 0, so that node 0 is the local one.
static char *memory_on(int node)
{
	static char *mapped[3];
	char **memory = &mapped[node + 1];

	if (*memory)
		return *memory;
	*memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (*memory == MAP_FAILED)
		err(1, "mmap");
	if (node >= 0) {
		unsigned long nodes = 1UL << node, cpus = 1;

		if (sched_setaffinity(0, sizeof(cpus), (cpu_set_t *)&cpus) ||
		    syscall(SYS_mbind, *memory, BYTES, MPOL_BIND, &nodes, 64, 0))
			err(1, "bind to node %d", node);
	}
	// To the PMU, a loop that wrote to the pages would look like more loads.
	if (madvise(*memory, BYTES, MADV_POPULATE_WRITE))
		err(1, "madvise");
	return *memory;
}

int main(int argc, char **argv)
{
	if (access("/proc/" SCRIPT_FILE, F_OK))
		errx(1, "this machine has no scripted PMU");
	for (int i = 1; i < argc; i++) {
		struct script script = {.bytes = BYTES};
		char function[32], memory[32];
		size_t f = 0;

		if (sscanf(argv[i], "%31[^,],%31[^,],%llu,%llu,%llu", function, memory, &script.ticks,
		           &script.miss_percent, &script.ipc_percent) != 5)
			errx(2, "%s is not a phase", argv[i]);
		while (strcmp(functions[f].name, function) != 0) {
			if (++f == sizeof(functions) / sizeof(*functions))
				errx(2, "there is no function %s", function);
		}
		int node = strcmp(memory, "policy") == 0 ? -1 : strcmp(memory, "local") == 0 ? 0 : 1;
		script.start = (__u64)memory_on(node);
		script.from_other_cache = strcmp(memory, "remote-cache") == 0;
		functions[f].run(&script);
	}
	return 0;
}
