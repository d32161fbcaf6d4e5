// Decides which overflows of a perf event become samples, and how many events each stands for.
//
// A sample weighs only the period that it ended. Events that no overflow was seen for are added to
// the lost ones, never to a later sample. This file calls no BPF helper, so that a test can compile
// it into a simulation.
#pragma once

enum event_kind {
	EVENT_CLOCK,         // a timer with a fixed period
	EVENT_PARTIAL_CLOCK, // the same, but the kernel skips its ticks in user or in kernel code
	EVENT_HARDWARE,      // a counter whose period the kernel adjusts to keep a frequency
	EVENT_SOFTWARE,      // overflows at every event, such as a page fault
};

// The same as struct bpf_perf_event_value. The times are in nanoseconds.
struct reading {
	u64 count, enabled, running;
};

// The state of one event on one CPU. Its size is a multiple of a cache line.
struct counter {
	u16 kind;
	u16 event; // the same on all CPUs
	// A clock is sampled by several timers. This one's period is so many times the interval between
	// samples, with 16 fractional bits, and it stands for that much less of the time.
	u32 stretch;

	// As of the last overflow, whichever task it interrupted.
	struct reading last;
	u64 last_period;
	u64 last_was_target;
	u64 overshoot; // events counted past the end of its period

	// Recent times, whose ratio makes up for multiplexing.
	u64 recent_enabled, recent_running;

	// Thinning cuts the target's overflows into blocks, and keeps one of each.
	u64 block_size, block_left, block_pick, block_start;
	u64 block_load; // what its sample adds to the rate that the agent caps

	u64 lost_events, dropped_samples;
};

// Older times count for half once this many nanoseconds have been added up.
#define RECENT_TIME 2000000000

static __always_inline u64 lesser(u64 a, u64 b)
{
	return a < b ? a : b;
}

// Returns the most events that a hardware counter's last period can have had.
//
// Arm reports the period that has ended. x86 and POWER report the one that starts, so theirs was
// reported one overflow ago. The exception is a period that has shrunk more than eightfold: then
// the kernel has abandoned the long one (perf_adjust_period in kernel/events/core.c).
static __always_inline u64 hardware_period(const struct counter *counter, u64 reported)
{
	bool shrunk = reported < counter->last_period;
	bool abandoned = 8 * reported < counter->last_period;

	return shrunk && !abandoned ? counter->last_period : reported;
}

// Returns what some of a counter's events stand for. A timer has only its share of the clock, and a
// hardware event makes up for the time in which this CPU had no counter free for it.
static __always_inline u64 scale(const struct counter *counter, u64 events, u32 random)
{
	if (counter->stretch)
		return ((events << 16) + counter->stretch - 1) / counter->stretch;
	if (!counter->recent_running || counter->recent_running >= counter->recent_enabled)
		return events;
	// The factor has 16 fractional bits. Rounding at random keeps small weights unbiased.
	u64 factor = (counter->recent_enabled << 16) / counter->recent_running;
	return (events * factor + (random & 0xffff)) >> 16;
}

// Returns the weight of a clock's or hardware counter's overflow. It must be called for the
// overflows in other tasks too, since each starts a new period.
static __always_inline u64 weigh(struct counter *counter, const struct reading *now,
                                 u64 reported_period, bool in_target, u32 random)
{
	bool is_clock = counter->kind != EVENT_HARDWARE;
	u64 enabled = now->enabled - counter->last.enabled;
	u64 period = is_clock ? reported_period : hardware_period(counter, reported_period);

	// A clock's own count stands still while it is throttled, and its enabled time does not.
	u64 events = counter->overshoot + (is_clock ? enabled : now->count - counter->last.count);
	u64 weight = lesser(events, period);

	// Whole further periods had no sample: they were late, abandoned or dropped by the kernel.
	// A hardware event's differ a little in length, so one that is nearly whole counts.
	u64 excess = events - weight;
	u64 missed = period ? lesser(excess, (excess + period / 8) / period * period) : excess;

	if (counter->recent_enabled > RECENT_TIME) {
		counter->recent_enabled /= 2;
		counter->recent_running /= 2;
	}
	counter->recent_enabled += enabled;
	counter->recent_running += now->running - counter->last.running;

	// A late timer was due in the task that runs now. A missed period began in the last one.
	bool missed_in_target = is_clock ? in_target : counter->last_was_target;
	if (missed_in_target && counter->kind != EVENT_PARTIAL_CLOCK)
		counter->lost_events += scale(counter, missed, random);

	counter->last = *now;
	counter->last_period = reported_period;
	counter->last_was_target = in_target;
	counter->overshoot = excess - missed;
	return scale(counter, weight, random);
}

// Starts a block of so many overflows, and picks the one to keep. The size is fixed before any of
// them has happened, and each is as likely to be picked, so the sample is unbiased. Unlike a coin
// thrown for each overflow, this also keeps the total right to within one block.
static __always_inline void start_block(struct counter *counter, u64 size, u32 random)
{
	counter->block_size = counter->block_left = size;
	counter->block_pick = 1 + random % size;
}

// Returns how many overflows of its block this one stands for: all of them, or none.
static __always_inline u64 thin(struct counter *counter)
{
	return counter->block_left-- == counter->block_pick ? counter->block_size : 0;
}

// Returns the factor by which to thin while a ring is this full. A burst can outrun the agent, and
// fewer samples are better than dropped ones.
static __always_inline u64 backpressure(u64 used, u64 size)
{
	u64 eighths = 8 * used / size;

	return eighths < 4 ? 1 : 2 << (eighths - 4);
}
