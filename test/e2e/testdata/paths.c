// Workloads whose events fall on known call paths. Each pair of arguments is a step and its size.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PATH __attribute__((noipa)) static void
#define NO_TAIL_CALL() __asm__ volatile("")

static char *reserve(long pages)
{
	size_t size = pages * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		abort();
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

PATH touch(volatile char *memory, long pages)
{
	long size = getpagesize();
	for (long i = 0; i < pages; i++)
		memory[i * size] = 1;
}

static long thread_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

PATH spin_until(long deadline)
{
	while (thread_time() < deadline)
		for (volatile int i = 0; i < 2000; i++)
			;
}

// On arm64 this is exactly two instructions a turn.
PATH turn(long turns)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#else
	while (turns--)
		NO_TAIL_CALL();
#endif
}

PATH counted(void)
{
	NO_TAIL_CALL();
}

PATH call(long times)
{
	while (times--)
		counted();
}

// Every step that has two paths gives three quarters of its work to major and one to minor.
#define SHARE(name)                                                                                \
	PATH name(void (*work)(long), long size)                                                       \
	{                                                                                              \
		work(size);                                                                                \
		NO_TAIL_CALL();                                                                            \
	}
SHARE(major)
SHARE(minor)

static __thread char *fresh;

PATH touch_fresh(long pages)
{
	touch(fresh, pages);
	fresh += pages * getpagesize();
}

// The paths alternate in a short cycle, with which a fixed period would resonate.
static void faults(long pages)
{
	enum { BATCH = 1000 };
	char *memory = reserve(BATCH);
	for (long done = 0; done < pages; done += BATCH) {
		fresh = memory;
		for (int i = 0; i < BATCH; i += 4) {
			major(touch_fresh, 3);
			minor(touch_fresh, 1);
		}
		madvise(memory, BATCH * getpagesize(), MADV_DONTNEED);
	}
}

static void spin(long milliseconds)
{
	for (long at = thread_time(); milliseconds--; at += 1000000) {
		major(spin_until, at + 750000);
		minor(spin_until, at + 1000000);
	}
}

static void loop(long turns)
{
	major(turn, turns / 4 * 3);
	minor(turn, turns / 4);
}

static void calls(long times)
{
	major(call, times / 4 * 3);
	minor(call, times / 4);
}

static void hold(long pages)
{
	touch(reserve(pages), pages);
}

// Says "ready", and waits for a byte or the end of standard input.
static void await(long unused)
{
	char byte;
	if (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0)
		exit(unused);
}

static long member_size;
static int gate[2];

static void *member(void *unused)
{
	char byte;
	if (read(gate[0], &byte, 1) != 1)
		abort();
	faults(member_size);
	calls(member_size);
	return unused;
}

// Has a thread and a child before it is ready, and one more of each afterwards. All four fault and
// call.
static void family(long size)
{
	pthread_t threads[2];
	member_size = size;
	if (pipe(gate))
		abort();
	for (int i = 0; i < 2; i++) {
		if (fork() == 0)
			_exit(member(NULL) != NULL);
		pthread_create(&threads[i], NULL, member, NULL);
		if (i == 0)
			await(0);
	}
	if (write(gate[1], "open", 4) != 4)
		abort();
	for (int i = 0; i < 2; i++) {
		pthread_join(threads[i], NULL);
		wait(NULL);
	}
}

static void (*bottom)(long);

static void deep(long frames)
{
	volatile char frame[1000] = {0};
	if (frames > 0)
		deep(frames - 1 + frame[0]);
	else
		bottom(member_size);
	frame[0]++;
}

// Spins under 40 KiB of stack.
static void dive(long milliseconds)
{
	bottom = spin;
	member_size = milliseconds;
	deep(40);
}

PATH ask_time(long times)
{
	while (times--)
		thread_time();
}

// Makes system calls under 40 KiB of stack.
static void trap(long times)
{
	bottom = ask_time;
	member_size = times;
	deep(40);
}

static void nap(long milliseconds)
{
	usleep(milliseconds * 1000);
}

// Passes a byte back and forth with a child, which is two context switches a turn.
static void chat(long turns)
{
	int there[2], back[2];
	char byte = 0;
	if (pipe(there) || pipe(back))
		abort();
	int child = fork() == 0;
	while (turns--)
		if (write(child ? back[1] : there[1], &byte, 1) != 1 ||
		    read(child ? there[0] : back[0], &byte, 1) != 1)
			abort();
	if (child)
		_exit(0);
	wait(NULL);
}

static void die(long signal)
{
	raise(signal);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} steps[] = {{"faults", faults}, {"spin", spin},   {"loop", loop},     {"calls", calls},
	             {"hold", hold},     {"await", await}, {"family", family}, {"dive", dive},
	             {"nap", nap},       {"die", die},     {"trap", trap},     {"chat", chat}};

	for (int arg = 1; arg + 1 < argc; arg += 2)
		for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
			if (!strcmp(argv[arg], steps[i].name))
				steps[i].run(atol(argv[arg + 1]));
	return 0;
}
