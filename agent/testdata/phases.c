// Prints the addresses of two variables, and then changes them between two functions many times
// faster than samples are read. It does so in forks that each live for a few milliseconds, until
// its input is closed. With an argument, it stays in one function, and makes the text's page
// unreadable as NUMA balancing does.

#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int phase;
static const char *volatile text;
static char page[1 << 16] __attribute__((aligned(1 << 16))) = "skip:hello";

#define SPIN(name)                                                                                 \
	__attribute__((noipa)) static void name(void)                                                  \
	{                                                                                              \
		for (volatile int i = 0; i < 100000; i++)                                                  \
			;                                                                                      \
	}

SPIN(with_text)
SPIN(without_text)

static int is_open(void)
{
	return !poll(&(struct pollfd){.events = POLLIN}, 1, 0);
}

int main(int argc, char **argv)
{
	(void)argv;
	page[0] = 's'; // a fork then has the page mapped from its start
	if (argc > 1) {
		phase = 1;
		text = page;
		mprotect(page, sizeof(page), PROT_NONE);
	}
	printf("%p %p\n", (void *)&phase, (void *)&text);
	fflush(stdout);
	while (argc > 1 && is_open())
		with_text();
	while (is_open()) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		for (int i = 0; i < 20; i++) {
			phase = 1;
			text = page;
			with_text();
			phase = 2;
			text = NULL;
			without_text();
		}
		_exit(0);
	}
	return 0;
}
