package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/descendants"
	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// Command targets a command that has not been started, and its descendants. The agent starts it
// under the binding and waits for it. If it still runs when measuring stops, or when this process
// dies, it is ended.
func Command(cmd *exec.Cmd, binding numa.Binding) Target {
	return &command{cmd: cmd, binding: binding, done: make(chan struct{}), continued: make(chan os.Signal, 1)}
}

type command struct {
	cmd     *exec.Cmd
	binding numa.Binding
	noPages bool

	execTime   time.Duration // what it took to load the program, before it was held
	released   bool
	pages      chan numa.Pages // nil unless its memory is watched
	continued  chan os.Signal  // gets SIGCONT if this process was stopped
	exitTime   atomic.Pointer[time.Time]
	done       chan struct{} // closed once it has been waited for
	wasStopped bool          // valid once done is closed
}

func (c *command) processes() []int         { return []int{c.cmd.Process.Pid} }
func (c *command) scopes() []counters.Scope { return []counters.Scope{threadScope(c.cmd.Process.Pid)} }
func (c *command) exited() <-chan struct{}  { return c.done }

func (c *command) String() string { return shellquote.Join(render.MaskWords(c.cmd.Args)...) }

// hold starts the command traced, which stops it before its first instruction. Perf's enable_on_exec
// will not do: children inherit it, and would switch disabled events on again at each exec.
//
// Whatever takes time is done here, because release runs on the command's clock.
func (c *command) hold() error {
	if c.cmd.SysProcAttr == nil {
		c.cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	c.cmd.SysProcAttr.Ptrace = true
	if err := c.binding.Start(c.cmd); errors.Is(err, unix.EPERM) {
		const advice = "if ptrace is forbidden here, start it yourself and use -p"
		return fmt.Errorf("cannot start %s: %w; %s", c.cmd.Args[0], err, advice)
	} else if err != nil {
		return fmt.Errorf("cannot start %s: %w", c.cmd.Args[0], cause(err))
	}

	cancelKill := proctree.KillOnExit(c.cmd.Process.Pid)
	var status unix.WaitStatus
	_, err := unix.Wait4(c.cmd.Process.Pid, &status, 0, nil)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(c.cmd.Process.Pid, &status, 0, nil)
	}
	if err != nil || !status.Stopped() {
		cancelKill()
		return errors.Join(fmt.Errorf("%s died as it started", c.cmd.Args[0]), err)
	}
	c.execTime = proctree.CPUClock(c.cmd.Process.Pid)
	signal.Notify(c.continued, unix.SIGCONT)
	go func() {
		c.wasStopped = awaitExit(c.cmd.Process.Pid)
		c.exitTime.Store(new(time.Now()))
		cancelKill()     // before Wait frees the PID for another process
		_ = c.cmd.Wait() // its status is the outcome, not an error
		close(c.done)
	}()
	return nil
}

// awaitExit returns when a child has exited, and leaves it a zombie.
// It reports whether a signal stopped the child at some point.
func awaitExit(pid int) (wasStopped bool) {
	const jobControl = unix.WSTOPPED | unix.WCONTINUED
	const cldStopped, cldContinued = 5, 6
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|jobControl|unix.WNOWAIT, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && (info.Code == cldStopped || info.Code == cldContinued):
			wasStopped = true
			_ = unix.Waitid(unix.P_PID, pid, &info, jobControl|unix.WNOHANG, nil) // clears the report
		default:
			return wasStopped
		}
	}
}

// cause drops the wrapping that would repeat the command's name.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (c *command) release() error {
	if err := unix.PtraceDetach(c.cmd.Process.Pid); err != nil {
		return fmt.Errorf("cannot start %s: %w", c.cmd.Args[0], err)
	}
	c.released = true
	if !c.noPages {
		c.pages = make(chan numa.Pages, 1)
		go func() { c.pages <- descendants.PeakPages(c.cmd.Process.Pid, c.done) }()
	}
	return nil
}

func (c *command) end() Outcome {
	var outcome Outcome
	if c.exitTime.Load() == nil {
		outcome.Ended = true
		if c.released {
			proctree.Terminate(c.cmd.Process.Pid, descendants.Grace)
		}
		_ = c.cmd.Process.Kill() // if it never ran, or no pidfd could be had
	}
	<-c.done
	signal.Stop(c.continued)
	if !c.released {
		return Outcome{}
	}

	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	outcome.Status = status.ExitStatus()
	if status.Signaled() {
		outcome.Status = 128 + int(status.Signal())
	}
	// Terminate stops the command on purpose, and timeout(1) follows its signal with SIGCONT.
	outcome.Suspended = !outcome.Ended && !status.Signaled() && (c.wasStopped || len(c.continued) > 0)
	if c.pages != nil {
		outcome.Pages = <-c.pages
	}
	if outcome.Pages.Total() > 0 {
		outcome.Warnings = c.binding.Warnings(outcome.Pages)
	}
	return outcome
}

func (c *command) describePlacement(pages numa.Pages) string {
	text := "placement: " + string(cmp.Or(c.binding.Placement, numa.Default))
	for _, node := range slices.Sorted(maps.Keys(pages.ByNode)) {
		text += fmt.Sprintf(", %d pages on node %d", pages.ByNode[node], node)
	}
	return text
}
