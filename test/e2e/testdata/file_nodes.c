/*
 * file_nodes map|read|hold FILE LOG
 *
 * In a timed run of compare, appends to LOG how many of FILE's pages are on node 1.
 * In an untimed one, which writes to a pipe, maps FILE or just keeps it open until
 * it has been examined. With hold, keeps it mapped until it is killed.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long pages_on_node_1(int fd)
{
	off_t bytes = lseek(fd, 0, SEEK_END);
	char *memory = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
	long pages = 0;

	for (char *page = memory; page < memory + bytes; page += getpagesize()) {
		int node = -1;

		syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0);
		pages += node == 1;
	}
	return pages;
}

static void await_examinations(int count)
{
	struct inotify_event event;
	int watch = inotify_init();

	inotify_add_watch(watch, "/proc/self/numa_maps", IN_CLOSE_NOWRITE);
	alarm(60);
	while (count-- && read(watch, &event, sizeof(event)) > 0)
		;
}

int main(int argc, char **argv)
{
	struct stat output;
	int fd = argc == 4 ? open(argv[2], O_RDONLY) : -1;

	if (fd < 0 || fstat(1, &output))
		err(1, "start");
	int hold = !strcmp(argv[1], "hold");

	if (hold || !S_ISFIFO(output.st_mode)) {
		dprintf(open(argv[3], O_WRONLY | O_APPEND | O_CREAT, 0644), "%ld\n", pages_on_node_1(fd));
		return hold ? pause() : 0;
	}
	if (!strcmp(argv[1], "map"))
		pages_on_node_1(fd);
	await_examinations(3);
	return 0;
}
