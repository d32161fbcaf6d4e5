// Decides which of a thread's waits become samples, and how much time each stands for. This file
// calls no BPF helper, so that a test can compile it into a simulation.
#pragma once

// A thread's short waits are laid end to end and cut into blocks of time. One instant of each block
// is picked at random, and the wait that holds it stands for the whole block. So every instant
// counts the same on average, whatever the rhythm, and the total is right to within one block.
struct thinning {
	u64 to_pick;    // the time before the next picked instant
	u64 after_pick; // the rest of its block
	u64 block;      // that block's length, or 0 before the first
};

// Returns the weight of a wait, or 0 to leave it out. One that reaches the threshold weighs itself.
static __always_inline u64 weigh_wait(struct thinning *thinning, u64 length, u64 threshold)
{
	u64 weight = 0;

	if (length >= threshold)
		return length;
	// A wait is shorter than a new block, so it holds at most two picks.
	for (int i = 0; i < 2 && length > thinning->to_pick; i++) {
		u64 pick = bpf_get_prandom_u32() * threshold >> 32;
		weight += thinning->block;
		thinning->to_pick += thinning->after_pick + pick;
		thinning->after_pick = threshold - pick;
		thinning->block = threshold;
	}
	thinning->to_pick -= length;
	return weight;
}
