//go:build ignore

// Runs on each overflow of a perf event. If the target was running, it sends the agent what that
// needs to unwind: the kernel's stack, the user's registers, and a copy of the part of the user's
// stack that is in use.

#include "target.h"

#include "goroutine.h"
#include "variables.h"
#include "weight.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// The nanoseconds between samples on a busy CPU. The agent changes it with the clocks' period,
// since the kernel goes on reporting the period that a clock was opened with.
volatile u64 interval;

// One in so many overflows of a hardware event becomes a sample.
volatile u64 hardware_thinning;

// One for each descriptor, whose cookie is the index.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, u32);
	__type(value, struct counter);
} counters SEC(".maps");

#define MAX_EVENTS 256

// How often each software event has happened in the target, on all CPUs.
u64 software_totals[MAX_EVENTS];

// No sample of a software event weighs more than this fraction of the total so far, so that even
// a burst of a few milliseconds gives shares that are right to about one point.
#define RESOLUTION 2048

#define MAX_KERNEL_DEPTH 127
#define MAX_STACK (64 << 10)
// A leaf function may keep variables this far below the stack pointer. They can hold addresses.
#define RED_ZONE 128
#define MAX_DATA (MAX_STACK + (8 << 10))
#define CHUNK 4096 // divides every page size

enum user_state {
	USER_NONE,    // a kernel thread, or a process in the middle of an exec or an exit
	USER_UNKNOWN, // only BTF could have told
	USER_COPIED,
};

// The kernel's stack, the user's, the goroutine's and the values follow a sample, in that order.
struct sample {
	struct header header;
	u64 weight;
	u64 duration; // the nanoseconds in which those events happened, or 0 for a software event
	u32 counter;
	u32 load;    // as block_load
	u64 pc;      // where the event happened, which a precise event knows better than regs does
	u64 address; // of the data, or 0
	u64 regs[37];
	u64 goroutine_sp, goroutine_base;
	u32 kernel_size, stack_size, goroutine_size;
	u32 user_state;
	u32 watch; // its ID, or 0
	u16 value_sizes[MAX_VARIABLES];
};

struct scratch {
	u64 size; // of the data so far
	struct sample sample;
	u8 data[MAX_DATA + MAX_VARIABLES * MAX_VALUE];
};

// One for each CPU, since a per-CPU map's values are too small. The kernel never runs one tracing
// program inside another, so all events can share it.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

// Appends the user's memory in [from, to) and returns how much that was. A page that cannot be
// read may be an untouched buffer in the middle of the stack, so it is passed over as zeros.
static __noinline u64 append_user(struct scratch *scratch, u64 from, u64 to)
{
	volatile u64 *size = &scratch->size; // keeps the verifier from tracking each sum
	u64 start = *size, at = from;

	for (int i = 0; i <= MAX_STACK / CHUNK && at < to; i++) {
		u64 offset = start + (at - from), length = CHUNK - at % CHUNK;
		if (length > to - at)
			length = to - at;
		barrier_var(offset);
		barrier_var(length);
		if (offset > MAX_DATA || length > CHUNK)
			break;
		if (!bpf_probe_read_user(scratch->data + offset, length, (void *)at))
			*size = offset + length;
		at += length;
	}
	return *size - start;
}

#ifdef __TARGET_ARCH_powerpc
// Follows the kernel's back chain to the frame that points into user memory. That one holds the
// user's registers, at an offset that Linux 6.2 changed.
static __always_inline bool find_entry_frame(u64 *regs, u64 frame)
{
	for (int depth = 0; depth < MAX_KERNEL_DEPTH; depth++) {
		u64 caller = KERNEL(*(u64 *)frame);
		if (!is_kernel_address(caller)) {
			u64 *saved = (u64 *)(frame + 112);
			if (KERNEL(saved[REG_SP]) != caller)
				saved = (u64 *)(frame + 48);
			bpf_probe_read_kernel(regs, REG_WORDS * sizeof(u64), saved);
			return caller && regs[REG_SP] == caller;
		}
		frame = caller;
	}
	return false;
}
#endif

// Reports whether the hardware saved the registers at the event itself, as Intel's PEBS does. They
// then differ from those at the interrupt. Other PMUs replace only the program counter.
static __always_inline bool has_precise_regs(struct perf_context *ctx, const u64 *at_interrupt)
{
	u64 difference = 0;

	(void)ctx, (void)at_interrupt;
#ifdef __TARGET_ARCH_x86
	enum { GENERAL_REGS = 15 };
	volatile u64 *at_event = ctx->regs;
	difference = at_event[REG_SP] ^ at_interrupt[REG_SP];
#pragma unroll
	for (int i = 0; i < GENERAL_REGS; i++) {
		difference |= at_event[i] ^ at_interrupt[i];
		barrier_var(difference); // or each comparison becomes a branch for the verifier
	}
#endif
	return difference;
}

static __always_inline enum user_state read_user_regs(u64 *regs, struct perf_context *ctx)
{
	bool in_user = !is_kernel_address(ctx->regs[REG_PC]);

	if (has_btf) {
		struct task_struct *task = bpf_get_current_task_btf();
		bpf_probe_read_kernel(regs, REG_WORDS * sizeof(u64), (void *)bpf_task_pt_regs(task));
		struct mm_struct *mm = KERNEL(task->mm);
		if (!mm || !KERNEL(mm->start_code) || !regs[REG_PC])
			return USER_NONE;
		if (!in_user || !has_precise_regs(ctx, regs))
			return USER_COPIED;
	}
	if (in_user) {
#pragma unroll
		for (int i = 0; i < REG_WORDS; i++)
			regs[i] = ((volatile u64 *)ctx->regs)[i];
		return USER_COPIED;
	}
#ifdef __TARGET_ARCH_powerpc
	return find_entry_frame(regs, ctx->regs[REG_SP]) ? USER_COPIED : USER_NONE;
#else
	return bpf_get_current_pid_tgid() ? USER_UNKNOWN : USER_NONE;
#endif
}

static __always_inline u64 thread_pointer(struct task_struct *task, u64 *regs)
{
	(void)task, (void)regs;
#if defined(__TARGET_ARCH_x86)
	return has_btf ? KERNEL(task->thread.fsbase) : 0;
#elif defined(__TARGET_ARCH_arm64)
	return has_btf ? KERNEL(task->thread.uw.tp_value) : 0;
#else
	return regs[REG_THREAD];
#endif
}

// Lowers the end of a copy that starts at sp to an address known to lie above the stack.
static __always_inline u64 stop_at(u64 sp, u64 end, u64 top)
{
	return top >= sp && top < end ? top : end;
}

static __always_inline void copy_user_stacks(struct scratch *scratch)
{
	struct sample *sample = &scratch->sample;
	struct task_struct *task = (void *)bpf_get_current_task();
	u64 sp = sample->regs[REG_SP], thread = thread_pointer(task, sample->regs);
	struct go_stacks go = {};

	find_go_stacks(&go, sp, sample->regs[REG_G], thread);

	// C libraries keep a thread's own data just above its stack. The main thread's ends at argc.
	u64 end = stop_at(sp, stop_at(sp, sp - RED_ZONE + MAX_STACK, go.top), thread);
	if (has_btf) {
		struct mm_struct *mm = KERNEL(task->mm);
		end = stop_at(sp, end, KERNEL(mm->start_stack) + 64);
	}
	sample->stack_size = append_user(scratch, sp - RED_ZONE, end);

	if (go.high) {
		u64 room = MAX_DATA - scratch->size;
		if (room > MAX_STACK)
			room = MAX_STACK;
		sample->goroutine_sp = go.sp;
		sample->goroutine_base = go.high - go.low > room ? go.high - room : go.low;
		sample->goroutine_size = append_user(scratch, sample->goroutine_base, go.high);
	}
}

// Appends the values of the variables that are watched in the current process.
static __noinline void append_values(struct scratch *scratch)
{
	volatile u64 *size = &scratch->size;
	struct sample *sample = &scratch->sample;
	struct watch *watch = find_watch();

	sample->watch = watch ? watch->id : 0;
	for (int i = 0; watch && i < MAX_VARIABLES; i++) {
		u64 offset = *size, copied = 0;
		if (offset <= sizeof(scratch->data) - MAX_VALUE)
			copied = copy_variable(scratch->data + offset, &watch->variables[i]);
		sample->value_sizes[i] = copied;
		if (copied != UNREADABLE)
			*size = offset + copied;
	}
}

// Returns how many software events to take one sample of: as many as the last block had in an
// interval, but fewer while the total is small.
static __always_inline u64 software_block_size(struct counter *counter)
{
	u64 now = bpf_ktime_get_ns();
	u64 *total = &software_totals[counter->event % MAX_EVENTS];
	u64 by_rate = counter->block_size * interval / (now - counter->block_start + 1);
	u64 by_total = *total / RESOLUTION;

	__sync_fetch_and_add(total, counter->block_size);
	counter->block_start = now;
	if (by_total < by_rate)
		counter->block_load = 0; // a longer interval would not make these samples rarer
	return 1 + lesser(by_rate, by_total);
}

static __always_inline void start_next_block(struct counter *counter)
{
	void *ring = find_ring(0);
	u64 size = 1;

	if (ring)
		size = backpressure(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA),
		                    bpf_ringbuf_query(ring, BPF_RB_RING_SIZE));
	counter->block_load = size;
	if (counter->kind == EVENT_SOFTWARE)
		size *= software_block_size(counter);
	else if (counter->kind == EVENT_HARDWARE)
		size *= hardware_thinning;
	start_block(counter, size, bpf_get_prandom_u32());
}

// Reports whether an overflow becomes a sample, and if so fills in what the sample stands for.
static __noinline bool take_sample(struct counter *counter, struct sample *sample,
                                   struct perf_context *ctx)
{
	bool is_target = in_target();
	u64 weight = ctx->period, duration = 0;

	if (counter->kind != EVENT_SOFTWARE) {
		struct reading now;
		if (bpf_perf_prog_read_value((void *)ctx, (void *)&now, sizeof(now)))
			return false;
		u64 period = counter->kind == EVENT_HARDWARE ? weight : interval * counter->stretch >> 16;
		duration = now.enabled - counter->last.enabled;
		weight = weigh(counter, &now, period, is_target, bpf_get_prandom_u32());
	}
	if (!is_target)
		return false;

	if (!counter->block_left)
		start_next_block(counter);
	u64 overflows = thin(counter);
	sample->weight = overflows * weight;
	sample->duration = overflows * duration;
	sample->load = counter->block_load;
	return sample->weight;
}

SEC("perf_event")
int on_overflow(struct perf_context *ctx)
{
	u32 index = bpf_get_attach_cookie(ctx), cpu = bpf_get_smp_processor_id();
	struct counter *counter = bpf_map_lookup_elem(&counters, &index);
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
	if (!counter || !scratch)
		return 0;

	struct sample *sample = &scratch->sample;
	if (!take_sample(counter, sample, ctx))
		return 0;
	fill_header(&sample->header, RECORD_SAMPLE);
	sample->counter = index;
	sample->pc = ctx->regs[REG_PC];
	sample->address = ctx->address;
	sample->kernel_size = sample->stack_size = sample->goroutine_size = 0;
	sample->goroutine_sp = sample->goroutine_base = 0;

	if (is_kernel_address(sample->pc)) {
		long size = bpf_get_stack(ctx, scratch->data, MAX_KERNEL_DEPTH * sizeof(u64), 0);
		sample->kernel_size = size > 0 ? size : 0;
	}
	scratch->size = sample->kernel_size;
	sample->user_state = read_user_regs(sample->regs, ctx);
	if (sample->user_state == USER_COPIED)
		copy_user_stacks(scratch);
	append_values(scratch);

	u64 size = *(volatile u64 *)&scratch->size;
	if (size > sizeof(scratch->data) || !send(sample, sizeof(*sample) + size, false)) {
		counter->dropped_samples++;
		counter->lost_events += sample->weight;
	}
	return 0;
}
