// Package proctree lists processes and their threads. They come and go meanwhile, so one that
// cannot be read is left out.
package proctree

import (
	"fmt"
	"os"
	"strconv"

	"github.com/prometheus/procfs"
)

// All returns every process but this one.
func All() []int {
	var pids []int
	for _, pid := range numbers("/proc") {
		if pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Family returns a process and then its descendants. It never descends into this process.
func Family(root int) []int {
	children := map[int][]int{}
	for _, pid := range All() {
		if stat, err := Stat(pid); err == nil {
			children[stat.PPID] = append(children[stat.PPID], pid)
		}
	}
	family := []int{root}
	for i := 0; i < len(family); i++ {
		parent := family[i]
		family = append(family, children[parent]...)
		delete(children, parent) // a reused PID could make a cycle
	}
	return family
}

// Threads returns the IDs of a process's threads.
func Threads(pid int) []int {
	return numbers(fmt.Sprintf("/proc/%d/task", pid))
}

// Stat reads /proc/PID/stat.
func Stat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

func numbers(dir string) []int {
	entries, _ := os.ReadDir(dir)
	var found []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			found = append(found, n)
		}
	}
	return found
}
