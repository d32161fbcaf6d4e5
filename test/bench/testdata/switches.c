// Two processes on one CPU pass a byte back and forth, and work a little at each turn, as a client
// and its backend do. It waits for the end of its input, and takes the number of round trips.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Each multiplication waits for the one before, so this takes 30,000 cycles or more.
static void work(void)
{
	unsigned long value = 3;

	for (int i = 0; i < 10000; i++) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	cpu_set_t one = {0};
	char byte = 0;

	CPU_SET(sched_getcpu(), &one);
	if (argc != 2 || sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    read(0, &byte, 1) < 0)
		return 1;

	int is_child = fork() == 0;
	int in = is_child ? there[0] : back[0], out = is_child ? back[1] : there[1];
	if (!is_child && write(out, &byte, 1) != 1)
		return 1;
	for (long trips = atol(argv[1]); trips > 0; trips--) {
		if (read(in, &byte, 1) != 1)
			return 1;
		work();
		if (write(out, &byte, 1) != 1)
			return 1;
	}
	wait(NULL);
	return 0;
}
