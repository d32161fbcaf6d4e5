/* Spends time under each kind of stack in turn. Usage: scenes LIBRARY */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#ifndef SCENE_MS
#define SCENE_MS 150
#endif

static volatile long sink;

/* This has no frame, so on arm64 and ppc64le only a register knows its caller. */
KEEP static void leaf(void)
{
	for (int i = 0; i < 20; i++)
		sink++;
}

KEEP static void call_leaf(void)
{
	REPEAT_FOR(SCENE_MS, leaf());
}

KEEP static void called_back(void)
{
	REPEAT_FOR(SCENE_MS, sink++);
}

KEEP static void use_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*call)(void (*)(void)) = library ? dlsym(library, "library_call") : NULL;

	if (!call)
		exit(1);
	call(called_back);
	dlclose(library);
	sink++;
}

/* One call would hide behind the loop's own loads on some CPUs, and draw no interrupt. */
KEEP static void use_plt(void)
{
	REPEAT_FOR(SCENE_MS, sink = labs(labs(labs(labs(labs(labs(sink)))))));
}

KEEP static void use_vdso(void)
{
	struct timespec now;

	REPEAT_FOR(SCENE_MS, clock_gettime(CLOCK_MONOTONIC_COARSE, &now));
}

KEEP static void use_kernel(void)
{
	REPEAT_FOR(SCENE_MS, getppid());
}

KEEP static void handler(int signal)
{
	REPEAT_FOR(SCENE_MS, sink = signal);
}

KEEP static void get_interrupted(void)
{
	signal(SIGUSR1, handler);
	kill(getpid(), SIGUSR1);
	sink++;
}

KEEP static void *thread_body(void *unused)
{
	REPEAT_FOR(SCENE_MS, sink++);
	return unused;
}

KEEP static void at_60_kib(void)
{
	REPEAT_FOR(SCENE_MS, sink++);
}

KEEP static void at_200_kib(void)
{
	REPEAT_FOR(SCENE_MS, sink++);
}

KEEP static void descend(char *floor, void (*bottom)(void))
{
	volatile char bytes[200];

	bytes[0] = 1;
	if (bytes > floor)
		descend(floor, bottom);
	else
		bottom();
	sink += bytes[0];
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		return 2;
	call_leaf();
	use_library(argv[1]);
	use_plt();
	use_vdso();
	use_kernel();
	get_interrupted();
	pthread_create(&thread, NULL, thread_body, NULL);
	pthread_join(thread, NULL);
	descend((char *)argv - (60 << 10), at_60_kib);
	descend((char *)argv - (200 << 10), at_200_kib);
	return 0;
}
