// How a program tells the scripted PMU what its work is to count as.
#pragma once

#include <linux/types.h>

// The PMU takes a thread to be following a script while r15 holds this.
#define SCRIPT_MAGIC 0x7363726970746564UL

// Writing a struct script to this file follows it in the kernel.
#define SCRIPT_FILE "scripted_pmu"

struct script {
	__u64 ticks;            // how long the work lasts, in ticks of the PMU
	__u64 start, bytes;     // the memory that it loads from
	__u64 miss_percent;     // of its LLC loads
	__u64 ipc_percent;      // instructions in 100 cycles
	__u64 from_other_cache; // the other socket's cache serves the misses, wherever the page is

	// Where the loads are, if the interrupt skids to another place. Without skid, ip is 0.
	__u64 ip, sp, bp;
};

// Spins until the PMU has counted the script's ticks down in r13, so the work is the same however
// slowly the emulator runs. Unlike an inline function, a macro adds no frame to the stacks.
#define FOLLOW(script)                                                                             \
	__asm__ volatile("mov %0, %%r14\n"                                                             \
	                 "mov %1, %%r13\n"                                                             \
	                 "mov %2, %%r15\n"                                                             \
	                 "1: test %%r13, %%r13\n"                                                      \
	                 "jnz 1b\n"                                                                    \
	                 "xor %%r15, %%r15"                                                            \
	                 :                                                                             \
	                 : "r"(script), "r"((script)->ticks), "r"(SCRIPT_MAGIC)                        \
	                 : "r13", "r14", "r15", "cc", "memory")
