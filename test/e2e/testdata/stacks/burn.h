#pragma once

#include <time.h>

#define KEEP __attribute__((noipa))

/* Repeats a statement until the process has used this much more CPU time. */
#define REPEAT_FOR(milliseconds, statement)                                                        \
	for (clock_t end = clock() + (milliseconds)*1000L; clock() < end;)                             \
		for (volatile int i = 0; i < 50000; i++)                                                   \
	statement
