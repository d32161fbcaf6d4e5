/*
 * observed LOG appends a line to LOG that says what its output is, and whether
 * anyone asked the kernel about its memory while it ran.
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
	struct pollfd watch = {.fd = inotify_init(), .events = POLLIN};
	struct stat output;
	FILE *log = argc == 2 ? fopen(argv[1], "a") : NULL;

	if (!log || fstat(1, &output) ||
	    inotify_add_watch(watch.fd, "/proc/self/numa_maps", IN_OPEN) < 0 ||
	    inotify_add_watch(watch.fd, "/proc/self/stat", IN_OPEN) < 0)
		err(1, "start");
	int piped = S_ISFIFO(output.st_mode);
	int examined = poll(&watch, 1, piped ? 60000 : 100);

	poll(NULL, 0, piped ? 300 : 0); /* for the examination to finish */
	fprintf(log, "%s, %s\n", piped ? "pipe" : "device", examined ? "examined" : "left alone");
	return 0;
}
