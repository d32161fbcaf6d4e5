package lab

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A workerClient is the parent's handle on a worker process.
type workerClient struct {
	cmd      *exec.Cmd
	stdin    io.Closer
	requests *gob.Encoder
	replies  *gob.Decoder
}

// startWorker returns a fresh worker with its workload built. The end of ctx kills it.
func startWorker(ctx context.Context, a assignment) (*workerClient, error) {
	// This path is the same program even if the file has been rebuilt since.
	cmd := exec.CommandContext(ctx, "/proc/self/exe", WorkerCommand)
	cmd.Args[0] = "cacheprof"
	cmd.Stderr = os.Stderr
	// In a group of its own, so that Ctrl-C reaches only the parent, which decides what to keep.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("starting the lab's worker: %w", err)
	}
	c := &workerClient{cmd, requests, gob.NewEncoder(requests), gob.NewDecoder(replies)}
	if _, err := c.call(request{Step: stepBuild, Build: &a}); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// call sends a request and waits for its reply.
func (c *workerClient) call(req request) (rep reply, err error) {
	if err = c.requests.Encode(req); err == nil {
		err = c.replies.Decode(&rep)
	}
	if err != nil {
		c.close()
		return rep, fmt.Errorf("the lab's worker ended early (%v); if the kernel killed it for memory, use fewer --rows",
			c.cmd.ProcessState)
	}
	if rep.Error != "" {
		return rep, errors.New(rep.Error)
	}
	return rep, nil
}

// close ends the worker, which exits when its input does.
func (c *workerClient) close() {
	c.stdin.Close()
	_ = c.cmd.Wait() // Any failure has already shown in call.
}

// A profiledArm is the result of recording one arm.
type profiledArm struct {
	profile *profile.Profile
	answer  string
	// warnings are the agent's reasons to doubt the profile, such as lost samples.
	warnings []string
}

// profile records one arm doing the work of one round, as the agent would any other process.
func (c *workerClient) profile(ctx context.Context, arm int, options agent.RecordOptions) (profiledArm, error) {
	if _, err := c.call(request{Step: stepStart, Arm: arm}); err != nil {
		return profiledArm{}, err
	}
	options.Paused = true
	recording, err := agent.Record(ctx, agent.Process(c.cmd.Process.Pid), options)
	if err != nil {
		return profiledArm{}, err
	}
	out, runErr := c.runRecorded(recording)
	if runErr == nil {
		runErr = c.addLoads(arm, recording)
	}
	p, outcome, err := recording.Stop(ctx)
	return profiledArm{p, out.Answer, outcome.Warnings}, errors.Join(runErr, err)
}

// runRecorded runs the started arm, with the recording enabled for just that time.
func (c *workerClient) runRecorded(recording *agent.Recording) (out workload.Outcome, err error) {
	if err := recording.Enable(); err != nil {
		return out, err
	}
	_, err = c.call(request{Step: stepRun})
	if err := errors.Join(err, recording.Disable()); err != nil {
		return out, err
	}
	rep, err := c.call(request{Step: stepFinish})
	return rep.Outcome, err
}

// addLoads runs the arm again with timed loads, and adds their stacks to the recording.
func (c *workerClient) addLoads(arm int, recording *agent.Recording) error {
	rep, err := c.call(request{Step: stepTimeLoads, Arm: arm})
	var samples []agent.Sample
	for _, stack := range rep.LoadStacks {
		samples = append(samples, agent.Sample{PCs: stack.PCs, Values: []int64{stack.Timed, stack.Slow}})
	}
	if samples == nil {
		return err
	}
	types := []agent.ValueType{{Name: "timed-loads", Unit: "count"}, {Name: results.SlowLoads, Unit: "count"}}
	return recording.Add(c.cmd.Process.Pid, types, samples)
}
