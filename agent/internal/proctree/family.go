package proctree

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Family tracks a process and its descendants. The calling process is never one of the descendants.
type Family struct {
	members []int // the root first, and parents before their children
}

// Of returns the family of a running process.
func Of(root int) *Family {
	return &Family{members: []int{root}}
}

// Members returns the root and then its descendants, of which some may have ended. One that it has
// returned stays a member when its parent ends.
func (f *Family) Members() []int {
	root := f.members[0]
	members := slices.DeleteFunc(slices.Clone(f.members), func(pid int) bool {
		return pid != root && Stat(pid).State == 0
	})
	seen := map[int]bool{os.Getpid(): true}
	for _, pid := range members {
		seen[pid] = true
	}
	for i := 0; i < len(members); i++ {
		for _, child := range Children(members[i]) {
			if !seen[child] {
				seen[child] = true
				members = append(members, child)
			}
		}
	}
	f.members = members
	return members
}

// hasChildLists is true of the kernels of all common distributions (CONFIG_PROC_CHILDREN).
var hasChildLists = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// Children returns the children of a process, zombies included.
// Where the kernel lists them, the cost does not depend on the host's other processes.
func Children(pid int) (children []int) {
	if !hasChildLists() {
		return slices.DeleteFunc(All(), func(other int) bool { return Stat(other).Parent != pid })
	}
	for _, tid := range Threads(pid) {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, tid))
		for word := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(word); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}
