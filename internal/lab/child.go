package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
)

// A child is the parent's end of a worker.
type child struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// startChild returns a fresh worker with its workload built. The end of ctx kills it.
func startChild(ctx context.Context, a assignment) (*child, error) {
	// This path is the same program even if the file has been rebuilt since.
	cmd := exec.CommandContext(ctx, "/proc/self/exe", WorkerCommand)
	cmd.Args[0], cmd.Stderr = "cacheprof", os.Stderr
	// In a group of its own, so that Ctrl-C reaches only the parent, which decides what to keep.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("starting the lab's worker: %w", err)
	}
	c := &child{cmd, requests, json.NewDecoder(replies)}
	if _, err := c.ask(request{Step: stepBuild, Build: &a}); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *child) ask(req request) (rep reply, err error) {
	if err = json.NewEncoder(c.requests).Encode(req); err == nil {
		err = c.replies.Decode(&rep)
	}
	if err != nil {
		c.close()
		return rep, fmt.Errorf("the lab's worker ended early (%v); if the kernel killed it for memory, use fewer --rows", c.cmd.ProcessState)
	}
	if rep.Error != "" {
		return rep, errors.New(rep.Error)
	}
	return rep, nil
}

func (c *child) close() {
	c.requests.Close()
	_ = c.cmd.Wait() // Every failure has been in a reply, or its absence.
}

// profileFrequency aims at a thousand samples of work that takes so long, without drowning a short arm in interrupts.
func profileFrequency(work time.Duration) int {
	return int(min(max(1000/work.Seconds(), 100), 4000))
}

// profile records one arm doing the work of one round, as the agent would any other process.
func (c *child) profile(arm int, options agent.Options) (*profile.Profile, error) {
	if _, err := c.ask(request{Step: stepStart, Arm: arm}); err != nil {
		return nil, err
	}
	options.Paused = true
	recording, err := agent.Record(agent.Process(c.cmd.Process.Pid), options)
	if err != nil {
		return nil, err
	}
	runErr := c.runRecorded(arm, recording)
	p, _, err := recording.Stop()
	return p, errors.Join(runErr, err)
}

func (c *child) runRecorded(arm int, recording *agent.Recording) error {
	if err := recording.Enable(); err != nil {
		return err
	}
	_, err := c.ask(request{Step: stepRun})
	if err := errors.Join(err, recording.Disable()); err != nil {
		return err
	}
	if _, err := c.ask(request{Step: stepFinish}); err != nil {
		return err
	}
	loads, err := c.ask(request{Step: stepTimeLoads, Arm: arm})
	if len(loads.LoadStacks) == 0 {
		return err
	}
	return recording.Add(c.cmd.Process.Pid, loadSampleTypes, loads.LoadStacks)
}
