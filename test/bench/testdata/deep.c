// Works at the bottom of 100 calls, which take 24 KiB of stack. It starts when its standard input
// ends, and the argument is how many million steps to take.
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION __attribute__((noipa)) static unsigned long

FUNCTION mix(unsigned long state)
{
	for (int i = 0; i < 50000; i++)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + i;
	return state;
}

FUNCTION descend(int depth, unsigned long state);

// The last few calls differ from one descent to the next, so the profile has many stacks.
#define STEP(name)                                                                                 \
	FUNCTION name(int depth, unsigned long state)                                                  \
	{                                                                                              \
		volatile unsigned long locals[56];                                                         \
		locals[0] = state;                                                                         \
		return descend(depth, state) + locals[0];                                                  \
	}
STEP(left)
STEP(right)

FUNCTION descend(int depth, unsigned long state)
{
	if (depth == 0)
		return mix(state) + 1;
	return (depth <= 6 && state >> depth & 1 ? left : right)(depth - 1, state) + 1;
}

int main(int argc, char **argv)
{
	unsigned long state = 1;

	if (argc != 2 || getchar() != EOF)
		return 2;
	for (long descents = 20 * atol(argv[1]); descents > 0; descents--)
		state = descend(50, state);
	return 0;
}
