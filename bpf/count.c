//go:build ignore

// Counts the calls of functions by call site.
//
// A uprobe cannot be inherited by a child, and one placed after the fork would miss calls. So the
// probes fire in every process that maps the file, and the program counts only the target's.

#include "target.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile u32 agent_pid;
volatile bool enabled;
u64 lost_calls;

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
	if (!enabled || !in_target() || current_ids().tgid == agent_pid)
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
			fill_header(&announcement.header, RECORD_CALL_SITE);
			send(&announcement, sizeof(announcement), false);
		}
		count = bpf_map_lookup_elem(&calls, &site);
	}
	__sync_fetch_and_add(count ? count : &lost_calls, 1);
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
	u32 tid = bpf_get_current_pid_tgid(); // which is the PID if this is the main thread

	bpf_map_delete_elem(&images, &tid);
	return 0;
}
