// A seeded model of a host whose 256 CPUs are all busy, around the agent's real weighing logic.
//
// Each CPU takes turns between two of the target's threads and another process. It has a clock and
// four hardware events, which share three counters and whose periods follow kernel/events/core.c.
//
// Each line of input runs the host for a while:
//     MILLISECONDS CLOCK_PERIOD HARDWARE_FREQUENCY THINNING
// and is answered with the number of interrupts and the load of the samples. At the end of input
// comes a line for each thread, and then one for what was lost:
//     TRUE_TIME SAMPLED_TIME TRUE_MISSES SAMPLED_MISSES
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#include "../../bpf/weight.h"

enum { CPUS = 256, TASKS = 3, STRANGER = 2, EVENTS = 5, CLOCK = 0, MISSES = 1 };
enum { STEP = 1000000, TICK_STEPS = 4 };

struct event {
	struct counter counter;
	struct reading now;
	u64 period, next_period, left, count_at_tick, last_overflow;
};

struct task {
	u64 rate; // events in a step
	u64 truth[EVENTS], sampled[EVENTS];
};

static struct cpu {
	struct event events[EVENTS];
	struct task tasks[TASKS];
	int running, steps_left, longest_turn;
} cpus[CPUS];

static u64 steps, frequency, thinning, interrupts, load;

static void overflow(struct cpu *cpu, int index)
{
	struct event *event = &cpu->events[index];
	bool in_target = cpu->running != STRANGER;

	interrupts++;
	// Even CPUs report the next period, as x86 does, and odd ones the last.
	u64 reported = (cpu - cpus) % 2 ? event->period : event->next_period;
	event->left = event->period = event->next_period;
	if (index != CLOCK && random() % 1000 == 0)
		return; // it came while another BPF program ran

	u64 weight = weigh(&event->counter, &event->now, reported, in_target, random());
	if (!in_target)
		return;
	if (!event->counter.block_left)
		start_block(&event->counter, index == CLOCK ? 1 : thinning, random());
	u64 overflows = thin(&event->counter);
	cpu->tasks[cpu->running].sampled[index] += overflows * weight;
	load += overflows > 0;
}

// This is perf_adjust_period.
static void adjust(struct event *event, u64 events, u64 nanoseconds)
{
	long long delta = events * 1e9 / nanoseconds / frequency - event->next_period;

	event->next_period += (delta + (delta < 0 ? -7 : 7)) / 8;
	event->next_period += event->next_period == 0;
	if (event->left > 8 * event->next_period)
		event->left = event->period = event->next_period;
}

static void count(struct cpu *cpu, int index, u64 events)
{
	struct event *event = &cpu->events[index];

	for (u64 done = 0; done < events;) {
		u64 part = lesser(events - done, event->left);
		u64 before = done * STEP / events;
		done += part;
		u64 after = done * STEP / events;

		event->now.count += part;
		event->now.enabled += after - before;
		event->now.running += after - before;
		event->left -= part;
		if (event->left)
			break;
		u64 since = event->now.enabled - event->last_overflow + 1;
		event->last_overflow = event->now.enabled;
		overflow(cpu, index);
		if (index != CLOCK && since < 2 * TICK_STEPS * STEP)
			adjust(event, event->period, since);
	}
}

static void step(struct cpu *cpu)
{
	if (cpu->steps_left-- == 0) {
		cpu->running = random() % 8 ? random() % 2 : STRANGER;
		cpu->steps_left = random() % cpu->longest_turn;
	}
	struct task *task = &cpu->tasks[cpu->running];
	int without_counter = 1 + steps / TICK_STEPS % (EVENTS - 1);

	for (int index = 0; index < EVENTS; index++) {
		struct event *event = &cpu->events[index];
		u64 events = index == CLOCK ? STEP : task->rate;

		task->truth[index] += events;
		if (index == without_counter) {
			event->now.enabled += STEP;
			continue;
		}
		count(cpu, index, events);
		if (index != CLOCK && steps % TICK_STEPS == TICK_STEPS - 1) {
			adjust(event, event->now.count - event->count_at_tick, TICK_STEPS * STEP);
			event->count_at_tick = event->now.count;
		}
	}
}

// This is PERF_EVENT_IOC_PERIOD, which starts a new period.
static void set_rates(u64 clock_period)
{
	for (struct cpu *cpu = cpus; cpu < cpus + CPUS; cpu++) {
		cpu->events[CLOCK].period = cpu->events[CLOCK].next_period = clock_period;
		for (int index = 0; index < EVENTS; index++)
			cpu->events[index].left = cpu->events[index].period = cpu->events[index].next_period;
	}
}

int main(int argc, char **argv)
{
	srandom(argc > 1 ? atoi(argv[1]) : 0);
	for (struct cpu *cpu = cpus; cpu < cpus + CPUS; cpu++) {
		// The first thread of each CPU misses a thousand times as often as the second, and four
		// of them have a fifth of all misses.
		cpu->tasks[0].rate = cpu - cpus < 4 ? 320000 : 10000 + random() % 20000;
		cpu->tasks[1].rate = cpu->tasks[0].rate / 1000;
		cpu->tasks[STRANGER].rate = 1 + random() % 100000;
		cpu->longest_turn = 4 << random() % 8; // from a tick to half a second
		for (int index = 0; index < EVENTS; index++) {
			cpu->events[index].counter.kind = index == CLOCK ? EVENT_CLOCK : EVENT_HARDWARE;
			cpu->events[index].next_period = 1;
		}
	}

	u64 duration, clock_period, last_period = 0;
	while (scanf("%llu %llu %llu %llu", &duration, &clock_period, &frequency, &thinning) == 4) {
		if (clock_period != last_period)
			set_rates(last_period = clock_period);
		for (interrupts = load = 0; duration--; steps++)
			for (struct cpu *cpu = cpus; cpu < cpus + CPUS; cpu++)
				step(cpu);
		printf("%llu %llu\n", interrupts, load);
		fflush(stdout);
	}

	u64 lost[EVENTS] = {0};
	for (struct cpu *cpu = cpus; cpu < cpus + CPUS; cpu++) {
		for (struct task *task = cpu->tasks; task < cpu->tasks + STRANGER; task++)
			printf("%llu %llu %llu %llu\n", task->truth[CLOCK], task->sampled[CLOCK],
			       task->truth[MISSES], task->sampled[MISSES]);
		for (int index = 0; index < EVENTS; index++)
			lost[index] += cpu->events[index].counter.lost_events;
	}
	printf("0 %llu 0 %llu\n", lost[CLOCK], lost[MISSES]);
	return 0;
}
