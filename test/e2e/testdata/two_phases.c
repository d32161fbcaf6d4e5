/* Spends 40 ms of CPU time in steady(), and argv[1] ms in varied(). -D can rename their caller. */
#include <stdlib.h>
#include <time.h>

static inline __attribute__((always_inline)) void spin(long ms)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((noipa)) static void steady(void)
{
	spin(40);
}

__attribute__((noipa)) static void varied(long ms)
{
	spin(ms);
}

__attribute__((noipa)) static int caller(long ms)
{
	steady();
	varied(ms);
	return 0;
}

int main(int argc, char **argv)
{
	caller(argc > 1 ? atol(argv[1]) : 0);
	return 0;
}
