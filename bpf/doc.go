// Package bpf loads the programs that cacheprof runs in the kernel. A [Target] tells the tasks that
// are measured from all others. Its [Sampler] copies a stack at the overflows of perf events, its
// [WaitSampler] does so when a thread gets a CPU back, its [CallCounter] counts calls, and all report
// through [Rings]. [KernelNames] stands alone.
//
// They use only what Linux 5.15 has, and all but the WaitSampler load without BTF. Nothing is
// pinned, so whatever a process has attached ends with it.
//
// The compiled objects are committed beside their C. After a change, run "go generate" with
// clang 14 and libbpf's headers installed.
package bpf

//go:generate -command bpf2go go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target amd64,arm64,ppc64le -no-global-types -cflags "-Wall -Wextra -Werror -mcpu=v2"
//go:generate bpf2go target target.c
//go:generate bpf2go -type sample -type counter -type watch sample sample.c
//go:generate bpf2go -type announcement -type site count count.c
//go:generate bpf2go -type sleeper -type thread wait wait.c
//go:generate bpf2go name name.c
