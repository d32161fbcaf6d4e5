// Package descendants looks after all that a command starts: it says where their memory is, and
// ends those that outlive the command.
package descendants

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
)

// Grace is how long a process has between SIGTERM and SIGKILL.
const Grace = 5 * time.Second

// Orphans are the descendants of a command whose parents have exited, daemons among them. The kernel
// hands them to this process in place of init, because it is a subreaper for the time being.
//
// This process must start nothing but that command between [AdoptOrphans] and [Orphans.End].
type Orphans struct {
	others []int // the children that are not orphans
	exits  chan os.Signal
	reaper sync.WaitGroup
}

// AdoptOrphans must be called before the command starts.
func AdoptOrphans() (*Orphans, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	o := &Orphans{others: proctree.Children(os.Getpid()), exits: make(chan os.Signal, 1)}
	signal.Notify(o.exits, unix.SIGCHLD)
	return o, nil
}

// Reap waits for orphans as they exit, as init would. A command that waits for a daemon of its own
// to disappear would otherwise wait for ever.
func (o *Orphans) Reap(command int) {
	o.others = append(o.others, command)
	o.reaper.Go(func() {
		for range o.exits {
			o.remaining()
		}
	})
}

// remaining reaps the orphans that have exited, and returns the rest.
func (o *Orphans) remaining() []int {
	return slices.DeleteFunc(proctree.Children(os.Getpid()), func(pid int) bool {
		if slices.Contains(o.others, pid) {
			return true
		}
		reaped, err := unix.Wait4(pid, nil, unix.WNOHANG, nil)
		return reaped == pid || err != nil
	})
}

// Running returns the name of an orphan that is still at work, or "" if none is.
func (o *Orphans) Running() string {
	for _, orphan := range o.remaining() {
		for _, pid := range proctree.Of(orphan).Members() {
			if p := proctree.Stat(pid); p.State != 0 && !p.Exiting {
				return cmp.Or(p.Comm, "?")
			}
		}
	}
	return ""
}

// End terminates the orphans and their descendants, and returns when they have gone.
// It fails if one survives, as when it belongs to another user.
func (o *Orphans) End() error {
	signal.Stop(o.exits)
	close(o.exits)
	o.reaper.Wait()
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // It could be set.

	// A killed process can take many seconds to free its memory.
	deadline := time.Now().Add(Grace + time.Minute)
	for left := o.remaining(); len(left) > 0; left = o.remaining() {
		for _, pid := range left {
			if p := proctree.Stat(pid); time.Now().After(deadline) || !p.Exiting && unix.Kill(pid, 0) != nil {
				return fmt.Errorf("cannot end process %d (%q), which would disturb the next run; end it yourself", pid, p.Comm)
			}
		}
		var ending sync.WaitGroup
		for _, pid := range left {
			ending.Go(func() { proctree.Terminate(pid, Grace) })
		}
		ending.Wait()
	}
	return nil
}
