// Tells the target's tasks from the rest of the host's. Timers, counters and probes fire in any
// task, so every program asks this before it reads anything of one. target.c keeps the maps true.
#pragma once

#include "record.h"

enum filter { FILTER_TASKS, FILTER_CGROUP, FILTER_CPUS };

const volatile u32 filter;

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
HASH_MAP(members, u64, bool, 1 << 16);

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} cgroup SEC(".maps");

static __always_inline bool in_target(void)
{
	if (filter == FILTER_CGROUP)
		return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
	if (filter == FILTER_CPUS) {
		u32 cpu = bpf_get_smp_processor_id();
		return bpf_map_lookup_elem(&chosen, &cpu);
	}

	u64 task = bpf_get_current_task();
	if (bpf_map_lookup_elem(&members, &task))
		return true;
	u32 tid = current_ids().pid;
	return tid && bpf_map_lookup_elem(&chosen, &tid);
}
