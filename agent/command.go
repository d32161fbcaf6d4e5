package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// Command targets a command that has not been started, and its descendants. The agent starts it
// under the binding and waits for it. If it still runs when measuring stops, the agent ends it.
func Command(cmd *exec.Cmd, binding numa.Binding) Target {
	return &command{cmd: cmd, binding: binding, done: make(chan struct{})}
}

type command struct {
	cmd     *exec.Cmd
	binding numa.Binding
	done    chan struct{}
	pages   chan numa.Pages // nil until the command is released
}

func (c *command) String() string           { return shellquote.Join(c.cmd.Args...) }
func (c *command) processes() []int         { return []int{c.cmd.Process.Pid} }
func (c *command) scopes() []counters.Scope { return []counters.Scope{threadScope(c.cmd.Process.Pid)} }
func (c *command) exited() <-chan struct{}  { return c.done }

// hold starts the command traced, which stops it before its first instruction. The kernel lets it
// go if this process dies. Perf's enable_on_exec will not do: children inherit it, and would
// switch disabled events on again at each exec.
func (c *command) hold() error {
	if c.cmd.SysProcAttr == nil {
		c.cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	c.cmd.SysProcAttr.Ptrace = true
	if err := c.binding.Start(c.cmd); errors.Is(err, unix.EPERM) {
		return fmt.Errorf("cannot start %s: %w; if ptrace is forbidden here, start it yourself and use -p", c.cmd.Args[0], err)
	} else if err != nil {
		return fmt.Errorf("cannot start %s: %w", c.cmd.Args[0], cause(err))
	}

	var status unix.WaitStatus
	_, err := unix.Wait4(c.cmd.Process.Pid, &status, 0, nil)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(c.cmd.Process.Pid, &status, 0, nil)
	}
	if err != nil || !status.Stopped() {
		return errors.Join(fmt.Errorf("%s died as it started", c.cmd.Args[0]), err)
	}
	return nil
}

// cause drops the wrapping that would repeat the command's name.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (c *command) release() error {
	family := proctree.OfNewborn(c.cmd.Process.Pid)
	if err := unix.PtraceDetach(c.cmd.Process.Pid); err != nil {
		return fmt.Errorf("cannot start %s: %w", c.cmd.Args[0], err)
	}
	c.pages = make(chan numa.Pages, 1)
	go func() { c.pages <- largestPages(family, c.done) }()
	go func() {
		_ = c.cmd.Wait() // its status is the outcome, not an error
		close(c.done)
	}()
	return nil
}

func (c *command) end() Outcome {
	if c.pages == nil {
		_ = c.cmd.Process.Kill() // it has not run, so there is nothing to tell
		_ = c.cmd.Wait()
		return Outcome{}
	}

	var outcome Outcome
	select {
	case <-c.done:
	default:
		outcome.Ended = true
		proctree.Terminate(c.cmd.Process.Pid, grace)
		_ = c.cmd.Process.Kill() // in case no pidfd could be had
		<-c.done
	}
	if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		outcome.Status = 128 + int(status.Signal())
	} else {
		outcome.Status = status.ExitStatus()
	}
	if outcome.Pages = <-c.pages; outcome.Pages.Total() > 0 {
		outcome.Warnings = c.binding.Warnings(outcome.Pages)
	}
	return outcome
}

// grace is how long a command has between SIGTERM and SIGKILL.
const grace = 5 * time.Second

func (c *command) describePlacement(pages numa.Pages) string {
	text := "placement: " + string(cmp.Or(c.binding.Placement, numa.Default))
	for _, node := range slices.Sorted(maps.Keys(pages.ByNode)) {
		text += fmt.Sprintf(", %d pages on node %d", pages.ByNode[node], node)
	}
	return text
}
