/*
 * Finding a Go thread's stacks.
 *
 * While a goroutine calls C or the runtime, its thread runs on a system stack
 * and the Go callers are elsewhere. No chain of frame pointers leads there:
 * C compilers reuse the register, and Go keeps none on ppc64le. The runtime's
 * own structures do. They are recognised by how they point at each other, so
 * nothing has to be told which processes are Go, and the first sample of a
 * process is as good as any other.
 *
 * Include this after the BPF helpers.
 */
#pragma once

struct go_stacks {
	/* Where the current stack ends, or 0. */
	__u64 top;
	/* The goroutine that waits for the current stack, if high is not 0. */
	__u64 sp, low, high;
};

/* The start of runtime.g, which the Go linker and cgo also rely on. */
struct go_g {
	__u64 low, high;
	__u64 guards[2], panic, defer;
	__u64 m;
	__u64 saved_sp;
};

/* runtime.m.curg is at the first of these offsets since Go 1.25, and was at the second. */
#define GO_CURG_OFFSET 184
#define GO_CURG_CHOICES 2

/* Go's estimate of the top of a system stack falls short by a few frames. */
#define GO_SYSTEM_STACK_SLACK 256

/*
 * The current g is among the executable's thread-local variables, which start
 * here from the thread pointer. A static C library puts its own beside it.
 */
#define GO_TLS_WORDS 24
#if defined(__TARGET_ARCH_x86)
#define GO_TLS_START (-8 * GO_TLS_WORDS)
#elif defined(__TARGET_ARCH_arm64)
#define GO_TLS_START 16
#else
#define GO_TLS_START (-0x7000)
#endif

static __always_inline long read_go(void *to, __u32 size, __u64 addr)
{
	return bpf_probe_read_user(to, size, (const void *)addr);
}

/* Reads the g at addr, and returns whether it is one that has a thread. */
static __always_inline int read_running_g(struct go_g *g, __u64 addr)
{
	__u64 g0, m;

	/* Most words fail here, which is cheaper than a fault. */
	if (addr % 8 || addr < 0x10000 || addr >> 52)
		return 0;
	if (read_go(g, sizeof(*g), addr) || g->low >= g->high || g->m < 0x10000 || g->m >> 52)
		return 0;
	/* A thread's system goroutine, m.g0, points back to it. */
	if (read_go(&g0, sizeof(g0), g->m) || g0 < 0x10000 || g0 >> 52 ||
	    read_go(&m, sizeof(m), g0 + __builtin_offsetof(struct go_g, m)))
		return 0;
	return m == g->m;
}

/*
 * Fills out for a thread at sp. Go code keeps the current g in g_register. In C
 * that may hold anything, and g is found from thread_pointer, if that is not 0.
 */
static __noinline void find_go_stacks(struct go_stacks *out, __u64 sp, __u64 g_register,
                                      __u64 thread_pointer)
{
	__u64 words[GO_TLS_WORDS];
	struct go_g g;
	int found = 0;

	*out = (struct go_stacks){};
	if (thread_pointer && !read_go(words, sizeof(words), thread_pointer + GO_TLS_START))
		for (int i = 0; i < GO_TLS_WORDS && !found; i++)
			found = read_running_g(&g, words[i]);
	if (!found && !read_running_g(&g, g_register))
		return;

	__u64 m = g.m;
	if (g.low <= sp && sp < g.high)
		out->top = g.high + GO_SYSTEM_STACK_SLACK;
	if (read_go(words, 8 * GO_CURG_CHOICES, m + GO_CURG_OFFSET))
		return;
	for (int i = 0; i < GO_CURG_CHOICES; i++) {
		if (!words[i] || read_go(&g, sizeof(g), words[i]) || g.m != m)
			continue;
		if (g.low <= sp && sp < g.high) {
			out->top = g.high;
			return;
		}
		out->sp = g.saved_sp;
		out->low = g.low;
		out->high = g.high;
		/* A call of the vDSO switches stacks without telling g, and needs little. */
		if (!out->top)
			out->top = sp + 4096;
		return;
	}
}
