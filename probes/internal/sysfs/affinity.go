package sysfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Affinity returns the CPUs on which the calling thread may run.
func Affinity() []int {
	cpus, _ := ParseList(Host.Fields("proc/thread-self/status")["Cpus_allowed_list"])
	return cpus
}

// Pin confines the calling thread, which must be locked, to these CPUs.
func Pin(cpus ...int) error {
	set := unix.NewCPUSet(listLimit)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinityDynamic(0, set); errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("CPU %s is offline, or outside this process's cpuset: see lscpu -e", FormatList(cpus))
	} else if err != nil {
		return fmt.Errorf("move to CPU %s: %w", FormatList(cpus), err)
	}
	return nil
}
