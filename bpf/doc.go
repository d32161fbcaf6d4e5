// Package bpf loads the programs that cacheprof runs in the kernel. One copies a stack at each
// overflow of a perf event and one counts calls, and both report through a [Ring]. A third names
// the kernel's functions.
//
// They use only what Linux 5.15 has, and load without BTF. Nothing is pinned, so whatever a process
// has attached ends with it.
//
// Their C is in the module's folder bpf, and the compiled objects are committed here. After a
// change, run "go generate" with clang 14 and libbpf's headers installed.
package bpf

//go:generate -command bpf2go go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target amd64,arm64,ppc64le -no-global-types -cflags "-Wall -Wextra -Werror -mcpu=v2"
//go:generate bpf2go -type sample -type pace sample sample.c
//go:generate bpf2go -type announcement -type site count count.c
//go:generate bpf2go name name.c
