package cluster

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// A Client is a program such as pgbench, at work on a Server. It must be closed.
// It runs as the cluster's owner and in the data folder, so Restore removes the files that it writes.
type Client struct {
	cmd    *exec.Cmd
	output *os.File
	exited chan struct{}
}

// StartClient starts a program whose connections go to the server.
func (s *Server) StartClient(binding numa.Binding, program string, args ...string) (*Client, error) {
	scratch := s.cluster.scratch
	output, err := safefile.Scratch(scratch.dir)
	if err != nil {
		return nil, err
	}
	cmd := scratch.command(s.ctx, syscall.SIGKILL, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.cluster.Dir, output, output
	// The host is a short path to the socket, however long its folder's is.
	cmd.Env = append(cmd.Environ(),
		"PGHOST=/proc/self/cwd", "PGPORT=5432", "PGUSER=postgres", "PGDATABASE=postgres", "PGCLIENTENCODING=UTF8", "LC_ALL=C")

	c := &Client{cmd: cmd, output: output, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // See Scratch.command.
		defer runtime.UnlockOSThread()
		defer close(c.exited)
		started <- binding.Start(cmd)
		_ = cmd.Wait() // ProcessState keeps the outcome.
	}()
	if err := <-started; err != nil {
		output.Close()
		return nil, fmt.Errorf("starting a client as %s: %w", scratch.owner.name, err)
	}
	return c, nil
}

// PID returns the program's process ID.
func (c *Client) PID() int { return c.cmd.Process.Pid }

// Exited is closed when the program has ended.
func (c *Client) Exited() <-chan struct{} { return c.exited }

// Signal does nothing if the program has ended.
func (c *Client) Signal(signal syscall.Signal) { _ = c.cmd.Process.Signal(signal) }

// Output returns what the program has printed so far. Of very much, it keeps the start and the end.
func (c *Client) Output() string {
	const keptBytes = 1 << 20
	info, err := c.output.Stat()
	if err != nil {
		return err.Error()
	}
	text, _ := io.ReadAll(io.MultiReader(
		io.NewSectionReader(c.output, 0, keptBytes),
		io.NewSectionReader(c.output, max(keptBytes, info.Size()-keptBytes), keptBytes)))
	return string(text)
}

// Wait returns how the program ended, and its Output.
func (c *Client) Wait() (state *os.ProcessState, output string) {
	<-c.exited
	return c.cmd.ProcessState, c.Output()
}

// Close ends the program, if it still runs.
func (c *Client) Close() {
	c.Signal(syscall.SIGKILL)
	<-c.exited
	c.output.Close()
}

// WriteFile puts a file into the data folder, for a Client to read. See Cluster.write for why a shell does that.
func (s *Server) WriteFile(name, text string) error {
	runtime.LockOSThread() // See Scratch.command.
	defer runtime.UnlockOSThread()
	path := filepath.Join(s.cluster.Dir, name)
	cmd := s.cluster.scratch.command(s.ctx, syscall.SIGTERM, "/bin/sh", "-c", `exec cat >"$0"`, path)
	cmd.Stdin = strings.NewReader(text)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("writing %s (%w): %s", path, err, output)
	}
	return nil
}

// Glob lists the files of the data folder that match a pattern.
func (s *Server) Glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(s.cluster.Dir), pattern) // Only a bad pattern fails.
	return names
}

// Open opens a file of the data folder for reading.
func (s *Server) Open(name string) (*os.File, error) { return s.cluster.open(name) }
