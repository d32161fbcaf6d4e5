// Package agent measures a [Target]: a command, a running process, a cgroup, some CPUs or the whole
// host. [Count] gives the totals of perf events. [Record] attributes them to call stacks, in a
// pprof profile that needs no other file to be read.
//
//	recording, err := agent.Record(agent.Process(pid), agent.Options{})
//	if err != nil {
//		return err
//	}
//	recording.Wait(ctx)
//	profile, outcome, err := recording.Stop()
//
// Recording needs root. Whatever is attached is held by this process's descriptors alone, and ends
// with it.
package agent
