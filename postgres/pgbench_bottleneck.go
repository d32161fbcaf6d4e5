package postgres

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// saturated is the share of the time from which pgbench, and not the server, is taken to set the throughput.
const saturated = 0.9

// threadTime is how long a thread has run, and how long it has waited for a CPU.
type threadTime struct{ running, runnable time.Duration }

// threadTimes has the scheduler's account of some threads, by their IDs.
type threadTimes map[int]threadTime

// readThreadTimes passes over the processes that have ended.
func readThreadTimes(pids ...int) threadTimes {
	times := threadTimes{}
	for _, pid := range pids {
		threads, _ := procfs.AllThreads(pid)
		for _, thread := range threads {
			if stat, err := thread.Schedstat(); err == nil {
				times[thread.PID] = threadTime{time.Duration(stat.RunningNanoseconds), time.Duration(stat.WaitingNanoseconds)}
			}
		}
	}
	return times
}

func (times threadTimes) since(before threadTimes) threadTimes {
	added := threadTimes{}
	for id, now := range times {
		added[id] = threadTime{now.running - before[id].running, now.runnable - before[id].runnable}
	}
	return added
}

func (times threadTimes) running() (total time.Duration) {
	for _, t := range times {
		total += t.running
	}
	return total
}

// cpuBottleneck says how pgbench's need for CPU time limited a run, or is empty.
func cpuBottleneck(client, server threadTimes, elapsed time.Duration) string {
	const advice = "; give it more CPUs, or the server more work in each transaction"
	for _, thread := range client {
		if share := thread.running.Seconds() / elapsed.Seconds(); share >= saturated {
			return fmt.Sprintf("one of its threads was busy for %.0f%% of the run", min(100*share, 100)) + advice
		}
		// On a CPU that it shares, a thread cannot be that busy. Nor does its wait for the CPU prove anything alone,
		// as each backend that it wakes may preempt it.
		neverSlept := (thread.running + thread.runnable).Seconds() >= saturated*elapsed.Seconds()
		if neverSlept && client.running() > 2*server.running() {
			return "it hardly waited for the server, and used more than twice the server's CPU time" + advice
		}
	}
	return ""
}

// scriptBottleneck says how the commands that pgbench runs by itself limited a run, or is empty.
func scriptBottleneck(serverLatency, latency float64) string {
	if serverLatency >= (1-saturated)*latency {
		return ""
	}
	return fmt.Sprintf(`a transaction spent %.0f%% of its time in the client; shorten the script's \sleep, \shell or \set`,
		100*(1-serverLatency/latency))
}
