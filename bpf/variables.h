// Copies a few of a process's own variables with each of its samples, since they will have changed
// by the time that the agent reads it.
#pragma once

#include "target.h"

#define MAX_VARIABLES 4
#define MAX_VALUE 4096
#define MAX_IMAGES 64

// The size of a value whose page is not mapped just now. A BPF program cannot fault it in.
#define UNREADABLE 0xffff

// An image is what one exec has loaded. A fork keeps all of it, so there is none to follow.
struct image {
	u64 start_code, end_code, start_stack;
};

// As labeler.Variable.
struct variable {
	u64 address;
	u32 offset;
	bool indirect, text;
};

struct watch {
	u32 id; // from 1
	struct variable variables[MAX_VARIABLES];
};

HASH_MAP(watches, struct image, struct watch, MAX_IMAGES);

// Returns what to copy from a task's process, or null.
static __always_inline struct watch *find_watch(struct task_struct *task)
{
	if (!has_btf)
		return 0;
	struct mm_struct *mm = KERNEL(task->mm);
	struct image image = {KERNEL(mm->start_code), KERNEL(mm->end_code), KERNEL(mm->start_stack)};

	return bpf_map_lookup_elem(&watches, &image);
}

// Copies a value to a buffer of MAX_VALUE bytes, and returns its size, or 0 if it has none.
static __always_inline u32 copy_variable(u8 *to, const struct variable *variable)
{
	u64 address = variable->address;

	if (!address)
		return 0;
	if (variable->indirect) {
		u64 pointer;
		if (bpf_probe_read_user(&pointer, sizeof(pointer), (void *)address))
			return UNREADABLE;
		if (!pointer)
			return 0;
		address = pointer + variable->offset;
	}
	if (!variable->text)
		return bpf_probe_read_user(to, sizeof(u32), (void *)address) ? UNREADABLE : sizeof(u32);
	long size = bpf_probe_read_user_str(to, MAX_VALUE, (void *)address);
	return size > 0 ? size - 1 : UNREADABLE;
}
