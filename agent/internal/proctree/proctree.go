// Package proctree lists processes and their threads, and ends families of them. They come and go meanwhile, so one that
// cannot be read is left out.
package proctree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// All returns every process but this one.
func All() []int {
	var pids []int
	self := os.Getpid()
	for _, pid := range numbers("/proc") {
		if pid != self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Threads returns the IDs of a process's threads.
func Threads(pid int) []int {
	return numbers(fmt.Sprintf("/proc/%d/task", pid))
}

// numbers keeps the kernel's order, which is ascending.
func numbers(path string) (found []int) {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			found = append(found, n)
		}
	}
	return found
}

// A Process is what /proc/PID/stat says of one.
type Process struct {
	Comm     string
	State    byte // as ps shows it
	Parent   int
	Resident int // pages
}

// Stat describes a process, with zeros if it has gone. It is asked of every process on the host,
// for which package procfs takes five times as long.
func Stat(pid int) Process {
	var buffer [1024]byte
	return parseStat(read(fmt.Sprintf("/proc/%d/stat", pid), buffer[:]))
}

func parseStat(text []byte) (p Process) {
	const parent, resident = 1, 21 // among the fields that follow the name, which may hold anything
	start, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if fields := bytes.Fields(text[end+1:]); 0 <= start && start < end && len(fields) > resident {
		p.Comm, p.State = string(text[start+1:end]), fields[0][0]
		p.Parent, _ = strconv.Atoi(string(fields[parent]))
		p.Resident, _ = strconv.Atoi(string(fields[resident]))
	}
	return p
}

// read returns the start of a file, or nothing.
func read(path string, buffer []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buffer)
	return buffer[:max(n, 0)]
}
