// The records that the programs send to the agent, and the rings that carry them.
#pragma once

#include "kernel.h"

enum record_kind { RECORD_SAMPLE, RECORD_CALL_SITE, RECORD_NEW_CPU, RECORD_HOTPLUG, RECORD_WAIT };

// Every record starts with a header.
struct header {
	u64 time; // CLOCK_MONOTONIC
	u32 pid, tid;
	u32 cpu;
	u32 kind;
	u8 comm[16];
};

// The agent sets the number and the size of the rings.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, u32);
	__array(
	    values, struct { __uint(type, BPF_MAP_TYPE_RINGBUF); });
} rings SEC(".maps");

const volatile u32 ring_count = 1;

// The agent's PID namespace, as stat gives it, or zeros for the initial one.
const volatile u64 pidns_device, pidns_inode;

#define MAX_PIDNS_LEVEL 32

// Returns the number that the agent's namespace has for a task, or 0. It needs BTF.
static __always_inline u32 task_id(struct task_struct *task)
{
	if (!pidns_inode)
		return KERNEL(task->pid);

	struct pid *pid = KERNEL(task->thread_pid);
	u32 deepest = KERNEL(pid->level);

	for (u32 level = 1; level <= deepest && level < MAX_PIDNS_LEVEL; level++) {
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
		ids.pid = task_id(task);
		ids.tgid = task_id(KERNEL(task->group_leader));
	}
	return ids;
}

static __always_inline void fill_header(struct header *header, enum record_kind kind)
{
	struct bpf_pidns_info ids = current_ids();

	header->time = bpf_ktime_get_ns();
	header->pid = ids.tgid;
	header->tid = ids.pid;
	header->cpu = bpf_get_smp_processor_id();
	header->kind = kind;
	bpf_get_current_comm(header->comm, sizeof(header->comm));
}

// Returns this CPU's ring or, with an offset, one of those after it.
static __always_inline void *find_ring(u32 offset)
{
	u32 index = (bpf_get_smp_processor_id() + offset) % ring_count;

	return bpf_map_lookup_elem(&rings, &index);
}

// In an NMI the kernel only tries a ring's lock, so a ring that has room can refuse a record too.
#define RINGS_TO_TRY 4

// Sends a record, and reports whether a ring took it. Waking the agent costs the target an
// interrupt, so the agent polls, and is woken only for an urgent record or a ring that is filling.
static __always_inline bool send(void *record, u64 size, bool urgent)
{
	for (u32 offset = 0; offset < RINGS_TO_TRY; offset++) {
		void *ring = find_ring(offset);
		if (!ring)
			break;
		u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
		bool wake = urgent || used >= bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 4;
		if (!bpf_ringbuf_output(ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
			return true;
	}
	return false;
}
