// Decides which overflows of an event become samples. Those passed over add their weight to the
// next sample on their CPU, so the totals stay exact.
#pragma once

#include "record.h"

// A software event such as a page fault overflows every time, and is sampled about once in this
// many nanoseconds. It is 0 for the events that the kernel paces.
const volatile u64 interval;

// The agent sets this to keep one sample in so many, when all CPUs together send too much.
volatile u64 thinning = 1;

// The weight of all samples so far, on all CPUs.
u64 total_weight;

// No sample of a software event weighs more than this fraction of the total so far, so that even
// a burst of a few milliseconds gives shares that are right to about one point.
#define RESOLUTION 2048

struct pace {
	u64 countdown; // overflows until the next sample
	u64 weight;    // events since the last one
	u64 last_time;
	u64 lost_samples, lost_weight;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct pace);
} paces SEC(".maps");

static __always_inline u64 software_stride(struct pace *pace, u64 now)
{
	u64 by_rate = pace->weight * interval / (now - pace->last_time + 1);
	u64 by_total = total_weight / RESOLUTION;
	u64 stride = 1 + (by_rate < by_total ? by_rate : by_total);

	// A burst can outrun the agent, and fewer samples are better than lost ones.
	u64 eighths_full = 8 * bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) /
	                   bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
	return eighths_full > 2 ? stride << (eighths_full - 2) : stride;
}

// Returns the weight of the sample to take now, or 0 to take none.
static __always_inline u64 take_weight(struct pace *pace, u64 period)
{
	pace->weight += period;
	if (pace->countdown > 1) {
		pace->countdown--;
		return 0;
	}

	u64 weight = pace->weight, stride = thinning;
	if (interval) {
		u64 now = bpf_ktime_get_ns();
		__sync_fetch_and_add(&total_weight, weight);
		stride *= software_stride(pace, now);
		pace->last_time = now;
	}
	// A fixed stride would resonate with the target's loops.
	u64 spread = stride / 2;
	pace->countdown = stride - spread + bpf_get_prandom_u32() % (2 * spread + 1);
	pace->weight = 0;
	return weight;
}
