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
	cmd.Args[0] = workerName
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
