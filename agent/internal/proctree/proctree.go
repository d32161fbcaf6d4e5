// Package proctree lists processes and their threads. They come and go meanwhile, so one that
// cannot be read is left out.
package proctree

import (
	"bytes"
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

// A Follower keeps up with the descendants of a process that has only just started. Unlike
// Family, it reads each process once, and none that is older.
type Follower struct {
	root    int
	related map[int]bool // by PID, for every process that has been listed

	family []int
	newest [2]string // the host's newest PID at each of the last two listings
}

// Follow returns a Follower of root.
func Follow(root int) *Follower {
	return &Follower{root: root}
}

// Family returns the process and its descendants, of which some may have ended.
func (f *Follower) Family() []int {
	// A PID is given out a moment before its process is listed, so each new one is looked for twice.
	load, _ := os.ReadFile("/proc/loadavg")
	newest := string(load[bytes.LastIndexByte(load, ' ')+1:])
	if newest == "" || f.newest != [2]string{newest, newest} {
		f.newest, f.family = [2]string{f.newest[1], newest}, f.list()
	}
	return f.family
}

func (f *Follower) list() (family []int) {
	related := map[int]bool{}
	for _, pid := range All() {
		is, known := f.related[pid]
		if !known && (pid > f.root || f.related != nil) {
			stat, _ := Stat(pid)
			is = related[stat.PPID] || f.related[stat.PPID]
		}
		if related[pid] = is || pid == f.root; related[pid] {
			family = append(family, pid)
		}
	}
	f.related = related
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
