//go:build ignore

// Asks the kernel for the name of one of its functions. That takes microseconds, where printing
// all of /proc/kallsyms takes a tenth of a second.

#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// "name", "name [module]", or the address in hex.
u8 name[512];

// It is never attached: the agent runs it, with an address as the argument.
SEC("raw_tp")
int name_address(u64 *args)
{
	static const char format[] = "%ps";
	u64 address = args[0];

	bpf_snprintf((char *)name, sizeof(name), format, &address, sizeof(address));
	return 0;
}
