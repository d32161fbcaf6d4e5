/* Spends MILLISECONDS in the function WORK, after running COMMAND if there is one. */
#include <stdlib.h>

#include "../stacks/burn.h"

static volatile long sink;

static inline __attribute__((always_inline)) void inlined(void)
{
	for (int i = 0; i < 10; i++)
		sink += i;
}

KEEP static void WORK(int milliseconds)
{
	REPEAT_FOR(milliseconds, inlined());
}

int main(int argc, char **argv)
{
	if (argc > 2 && system(argv[2]))
		return 1;
	WORK(atoi(argv[1]));
	return 0;
}
