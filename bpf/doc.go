// Package bpf holds the programs that cacheprof runs in the kernel: one that copies a stack at
// each overflow of a perf event, and one that counts calls. Both report through a [Ring].
//
// They use only what Linux 5.15 has, and load without BTF. Nothing is pinned, so whatever a process
// has attached ends with it.
//
// The compiled objects are committed. After a change to the C in src, run "go generate" with clang 14 and
// libbpf's headers installed.
package bpf

//go:generate go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target amd64,arm64,ppc64le -no-global-types -type sample -type pace sample src/sample.c -- -Wall -Wextra -Werror -mcpu=v2
//go:generate go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target amd64,arm64,ppc64le -no-global-types -type announcement -type site count src/count.c -- -Wall -Wextra -Werror -mcpu=v2
