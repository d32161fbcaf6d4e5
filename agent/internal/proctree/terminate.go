package proctree

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Terminate sends SIGTERM to a process and to its descendants, to which a shell would not pass it on.
// Whatever is left of them after the grace period gets SIGKILL.
func Terminate(root int, grace time.Duration) {
	t := targets{family: Of(root), known: map[int]bool{}}
	defer func() {
		for _, pidfd := range t.pidfds {
			unix.Close(pidfd)
		}
	}()

	t.freeze()
	t.signal(unix.SIGTERM)
	t.signal(unix.SIGCONT)
	running := func(pidfd int) bool { return !Exited(uintptr(pidfd)) }
	if !await(grace, func() bool { return !slices.ContainsFunc(t.pidfds, running) }) {
		t.freeze()
		t.signal(unix.SIGKILL)
	}
}

// Exited reports whether the process of a pidfd has ended.
func Exited(pidfd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// targets are the processes to signal.
type targets struct {
	family *Family
	known  map[int]bool
	pidfds []int // parents first; unlike a PID, none ever comes to mean another process
}

// freeze stops the whole family, so that it can be listed in full. Otherwise a process could fork
// after the listing and die of the signal, and its child would never be found.
func (t *targets) freeze() {
	const timeout = time.Second // a parent in vfork never stops
	await(timeout, func() bool {
		frozen := true
		for pid := range t.known {
			state := Stat(pid).State
			frozen = frozen && state != 'R' && state != 'D'
		}
		for _, pid := range t.family.Members() {
			if !t.known[pid] {
				t.known[pid] = true
				frozen = false
				if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
					t.pidfds = append(t.pidfds, pidfd)
				}
			}
		}
		for _, pidfd := range t.pidfds {
			_ = unix.PidfdSendSignal(pidfd, unix.SIGSTOP, nil, 0) // it may have gone
		}
		return frozen
	})
}

// signal starts with the children, so that no parent wakes to find one stopped.
func (t *targets) signal(signal unix.Signal) {
	for _, pidfd := range slices.Backward(t.pidfds) {
		_ = unix.PidfdSendSignal(pidfd, signal, nil, 0) // it may have gone
	}
}

// await polls until done returns true, and reports whether it did so in time.
func await(timeout time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(time.Millisecond + time.Since(start)/8) {
		if time.Since(start) > timeout {
			return false
		}
	}
	return true
}
