// The records that the programs send to the agent, and the ring that carries them.
#pragma once

#include "kernel.h"

// The source of a record that announces a call site. Any other is the index of a sampled event.
#define SOURCE_CALL_SITE 0xffff

// Every record starts with a header.
struct header {
	u64 time; // CLOCK_MONOTONIC
	u32 pid, tid;
	u32 cpu;
	u32 source;
	u8 comm[16];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16 << 20);
} ring SEC(".maps");

// The agent's PID namespace, as stat gives it, or zeros for the initial one.
const volatile u64 pidns_device, pidns_inode;

#define MAX_PIDNS_LEVEL 32

// Finds the number that the agent's namespace has for a task of a namespace below it.
static __always_inline u32 nested_id(struct task_struct *task)
{
	struct pid *pid = KERNEL(task->thread_pid);
	u32 deepest = KERNEL(pid->level);

	for (u32 level = 1; level < deepest && level < MAX_PIDNS_LEVEL; level++) {
		struct upid *id = &pid->numbers[0] + level;
		struct pid_namespace *namespace = KERNEL(id->ns);
		if (KERNEL(namespace->ns.inum) == pidns_inode)
			return KERNEL(id->nr);
	}
	return 0;
}

// Identifies the current task as the agent sees it, or as 0 if it cannot.
static __always_inline struct bpf_pidns_info current_ids(void)
{
	struct bpf_pidns_info ids = {};

	if (!pidns_inode) {
		u64 both = bpf_get_current_pid_tgid();
		ids.pid = both;
		ids.tgid = both >> 32;
	} else if (bpf_get_ns_current_pid_tgid(pidns_device, pidns_inode, &ids, sizeof(ids)) &&
	           has_btf) {
		struct task_struct *task = (void *)bpf_get_current_task();
		ids.pid = nested_id(task);
		ids.tgid = nested_id(KERNEL(task->group_leader));
	}
	return ids;
}

static __always_inline void fill_header(struct header *header, u32 source)
{
	struct bpf_pidns_info ids = current_ids();

	header->time = bpf_ktime_get_ns();
	header->pid = ids.tgid;
	header->tid = ids.pid;
	header->cpu = bpf_get_smp_processor_id();
	header->source = source;
	bpf_get_current_comm(header->comm, sizeof(header->comm));
}

// Sends a record, and reports whether it fitted. Waking the agent costs the target an interrupt,
// so the agent comes by on a timer, and is only called early when the ring starts to fill.
static __always_inline bool send(void *record, u64 size)
{
	u64 mark = bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
	u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	bool crosses = used < mark && used + size + 16 >= mark;

	return !bpf_ringbuf_output(&ring, record, size,
	                           crosses ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
