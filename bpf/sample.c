//go:build ignore

// Runs on each overflow of one perf event, and sends the agent what it needs to unwind: the
// kernel's stack, the user's registers, and a copy of the part of the user's stack that is in use.

#include "record.h"

#include "goroutine.h"
#include "pace.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Which of the recording's events this copy of the program serves.
const volatile u32 source;

#define MAX_KERNEL_DEPTH 127
#define MAX_STACK (64 << 10)
#define MAX_DATA (MAX_STACK + (8 << 10))
#define CHUNK 4096 // divides every page size

enum user_state {
	USER_NONE,    // a kernel thread, or a process in the middle of an exec or an exit
	USER_UNKNOWN, // only BTF could have told
	USER_COPIED,
};

// The kernel's stack, the user's and the goroutine's follow a sample, in that order.
struct sample {
	struct header header;
	u64 weight;
	u64 pc;      // where the event happened, which a precise event knows better than regs does
	u64 address; // of the data, or 0
	u64 regs[37];
	u64 goroutine_sp, goroutine_base;
	u32 kernel_size, stack_size, goroutine_size;
	u32 user_state;
};

struct scratch {
	u64 size; // of the data so far
	struct sample sample;
	u8 data[MAX_DATA + CHUNK];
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

static __always_inline enum user_state read_user_regs(u64 *regs, struct perf_context *ctx)
{
	if (has_btf) {
		struct task_struct *task = bpf_get_current_task_btf();
		bpf_probe_read_kernel(regs, REG_WORDS * sizeof(u64), (void *)bpf_task_pt_regs(task));
		struct mm_struct *mm = KERNEL(task->mm);
		return mm && KERNEL(mm->start_code) && regs[REG_PC] ? USER_COPIED : USER_NONE;
	}
	if (!is_kernel_address(ctx->regs[REG_PC])) {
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
	u64 end = stop_at(sp, stop_at(sp, sp + MAX_STACK, go.top), thread);
	if (has_btf) {
		struct mm_struct *mm = KERNEL(task->mm);
		end = stop_at(sp, end, KERNEL(mm->start_stack) + 64);
	}
	sample->stack_size = append_user(scratch, sp, end);

	if (go.high) {
		u64 room = MAX_DATA - scratch->size;
		if (room > MAX_STACK)
			room = MAX_STACK;
		sample->goroutine_sp = go.sp;
		sample->goroutine_base = go.high - go.low > room ? go.high - room : go.low;
		sample->goroutine_size = append_user(scratch, sample->goroutine_base, go.high);
	}
}

SEC("perf_event")
int on_overflow(struct perf_context *ctx)
{
	u32 first = 0, cpu = bpf_get_smp_processor_id();
	struct pace *pace = bpf_map_lookup_elem(&paces, &first);
	if (!pace)
		return 0;
	u64 weight = take_weight(pace, ctx->period);
	if (!weight)
		return 0;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
	if (!scratch)
		return 0;

	struct sample *sample = &scratch->sample;
	fill_header(&sample->header, source);
	sample->weight = weight;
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

	u64 size = *(volatile u64 *)&scratch->size;
	if (size > sizeof(scratch->data) || !send(sample, sizeof(*sample) + size)) {
		pace->lost_samples++;
		pace->lost_weight += weight;
	}
	return 0;
}
