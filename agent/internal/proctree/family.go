package proctree

import (
	"bytes"
	"slices"
)

// A Family keeps up with the descendants of a process. It reads each process on the host once, and
// never descends into this one.
type Family struct {
	members []int        // the root first
	listed  map[int]bool // at the last look
	newest  [2]string    // the host's newest PID at each of the last two
}

// Of returns the family of a running process.
func Of(root int) *Family {
	return &Family{members: []int{root}}
}

// OfNewborn returns the family of a process that has not run yet, for which it reads no other.
func OfNewborn(root int) *Family {
	f := &Family{members: []int{root}, listed: map[int]bool{}}
	for _, pid := range All() {
		f.listed[pid] = true
	}
	return f
}

// Members returns the root and then its descendants, of which some may have ended. One that it has
// returned stays a member when its parent ends.
func (f *Family) Members() []int {
	// A PID is given out a moment before its process is listed, so each new one is looked for twice.
	load := read("/proc/loadavg", make([]byte, 128))
	newest := string(load[bytes.LastIndexByte(load, ' ')+1:])
	if newest == "" || f.newest != [2]string{newest, newest} {
		f.newest = [2]string{f.newest[1], newest}
		f.look()
	}
	return f.members
}

func (f *Family) look() {
	root, listed, children := f.members[0], map[int]bool{}, map[int][]int{}
	for _, pid := range All() {
		if listed[pid] = true; !f.listed[pid] && pid != root {
			parent := Stat(pid).Parent
			children[parent] = append(children[parent], pid)
		}
	}
	members := slices.Clone(f.members)
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
	}
	f.members, f.listed = slices.DeleteFunc(members, func(pid int) bool { return !listed[pid] && pid != root }), listed
}
