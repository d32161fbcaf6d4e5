/*
 * Work with known answers, and awkward circumstances, for the guest tests.
 *
 *   known loop N            runs N instructions
 *   known touch MIB         writes that much memory
 *   known map FILE          writes to a file through a mapping
 *   known hog N COMMAND...  runs a command while N counters of CPU 0 are taken
 *   known nobody COMMAND... runs a command without privileges
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void loop(long turns)
{
#if defined(__x86_64__)
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#elif defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#else
	__asm__ volatile("1: addic. %0, %0, -1; bne 1b" : "+r"(turns) : : "cc");
#endif
}

static void touch(volatile char *from, const char *to)
{
	for (; from < to; from += getpagesize())
		*from = 1;
}

static void await(int watch, unsigned int kind)
{
	struct inotify_event event;

	while (read(watch, &event, sizeof(event)) > 0 && event.mask != kind)
		;
}

/*
 * Maps a file, or with an fd of -1 fresh memory, and faults once on each page. No
 * sleep is long enough for an emulator on a busy host, so it then waits until
 * someone has asked where the pages are, and has seen at least 7/8 of them.
 */
static void visit(size_t bytes, int fd)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
	int watch = inotify_init();

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, bytes, MADV_NOHUGEPAGE);
	touch(memory, memory + bytes / 8 * 7);
	if (inotify_add_watch(watch, "/proc/self/numa_maps", IN_OPEN | IN_CLOSE_NOWRITE) < 0)
		err(1, "inotify");
	touch(memory + bytes / 8 * 7, memory + bytes);

	alarm(60);
	await(watch, IN_OPEN);
	await(watch, IN_CLOSE_NOWRITE);
}

/* Pinned events, like the NMI watchdog's, are never multiplexed away. */
static void hog(int counters)
{
	struct perf_event_attr cycles = {.size = sizeof(cycles), .pinned = 1};

	while (counters--)
		if (syscall(SYS_perf_event_open, &cycles, -1, 0, -1, 0) < 0)
			err(1, "perf_event_open");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "too few arguments");
	const char *mode = argv[1];
	long n = atol(argv[2]);

	if (!strcmp(mode, "loop")) {
		loop(n / 2);
	} else if (!strcmp(mode, "touch")) {
		visit(n << 20, -1);
	} else if (!strcmp(mode, "map")) {
		int fd = open(argv[2], O_RDWR);

		visit(lseek(fd, 0, SEEK_END), fd);
	} else if (!strcmp(mode, "hog")) {
		hog(n);
		err(execvp(argv[3], argv + 3), "%s", argv[3]);
	} else {
		err(setuid(65534) || execvp(argv[2], argv + 2), "%s", argv[2]);
	}
	return 0;
}
