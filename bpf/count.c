//go:build ignore

// Counts the calls of functions by call site.
//
// A uprobe cannot be inherited by a child, and one placed after the fork would miss calls. So the
// probes fire in every process that maps the file, and these programs know which are the target's.

#include "record.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum filter { FILTER_TASKS, FILTER_CGROUP, FILTER_CPUS };

const volatile u32 filter;
const volatile u32 agent_pid;
volatile bool enabled;
u64 lost_calls;

// These are allocated in advance. A map that grows refuses a burst of new keys.
#define HASH_MAP(name, key_type, value_type, size)                                                 \
	struct {                                                                                       \
		__uint(type, BPF_MAP_TYPE_HASH);                                                           \
		__uint(max_entries, size);                                                                 \
		__type(key, key_type);                                                                     \
		__type(value, value_type);                                                                 \
	} name SEC(".maps")

// The thread IDs or CPUs that the agent has chosen.
HASH_MAP(chosen, u32, bool, 1 << 16);

// The tasks that chosen threads have made, and theirs, by address: reading an ID would need BTF.
HASH_MAP(descendants, u64, bool, 1 << 16);

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} cgroup SEC(".maps");

// Addresses mean something else after an exec, or when a PID is used again. So each program that
// a process runs gets a number of its own.
HASH_MAP(images, u32, u64, 1 << 16);

struct site {
	u64 image;
	u64 function, return_address;
};

HASH_MAP(calls, struct site, u64, 1 << 18);

// Sent at a site's first call, while the agent can still tell what is mapped there.
struct announcement {
	struct header header;
	struct site site;
};

// Makes bpf2go find the type.
const struct announcement *announcement_type __attribute__((unused));

static __always_inline bool is_member(u32 tid)
{
	u64 task = bpf_get_current_task();
	return bpf_map_lookup_elem(&descendants, &task) || bpf_map_lookup_elem(&chosen, &tid);
}

static __always_inline bool is_target(void)
{
	struct bpf_pidns_info ids = current_ids();
	u32 cpu = bpf_get_smp_processor_id();

	if (ids.tgid == agent_pid)
		return false;
	if (filter == FILTER_CGROUP)
		return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
	if (filter == FILTER_CPUS)
		return bpf_map_lookup_elem(&chosen, &cpu);
	return is_member(ids.pid);
}

static __always_inline u64 current_image(void)
{
	u32 pid = bpf_get_current_pid_tgid() >> 32;
	u64 *image = bpf_map_lookup_elem(&images, &pid);

	if (!image) {
		u64 fresh = bpf_ktime_get_ns() + ((u64)pid << 42);
		bpf_map_update_elem(&images, &pid, &fresh, BPF_NOEXIST);
		image = bpf_map_lookup_elem(&images, &pid);
	}
	return image ? *image : 0;
}

SEC("uprobe")
int on_call(struct perf_context *ctx)
{
	if (!enabled || !is_target())
		return 0;

	struct site site = {.image = current_image(), .function = ctx->regs[REG_PC]};
#ifdef __TARGET_ARCH_x86
	bpf_probe_read_user(&site.return_address, sizeof(u64), (void *)ctx->regs[REG_SP]);
#else
	site.return_address = ctx->regs[REG_LINK];
#endif

	u64 *count = bpf_map_lookup_elem(&calls, &site), zero = 0;
	if (!count && site.image) {
		if (!bpf_map_update_elem(&calls, &site, &zero, BPF_NOEXIST)) {
			struct announcement announcement = {.site = site};
			fill_header(&announcement.header, SOURCE_CALL_SITE);
			send(&announcement, sizeof(announcement));
		}
		count = bpf_map_lookup_elem(&calls, &site);
	}
	__sync_fetch_and_add(count ? count : &lost_calls, 1);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(u64 *args)
{
	u64 child = args[1];
	bool member = true;

	if (filter == FILTER_TASKS && is_member(current_ids().pid))
		bpf_map_update_elem(&descendants, &child, &member, BPF_ANY);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void)
{
	u32 pid = bpf_get_current_pid_tgid() >> 32;

	bpf_map_delete_elem(&images, &pid);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void)
{
	u64 task = bpf_get_current_task();
	u32 global_tid = bpf_get_current_pid_tgid(), tid = current_ids().pid;

	bpf_map_delete_elem(&images, &global_tid);
	if (filter == FILTER_TASKS) {
		bpf_map_delete_elem(&descendants, &task);
		bpf_map_delete_elem(&chosen, &tid);
	}
	return 0;
}
