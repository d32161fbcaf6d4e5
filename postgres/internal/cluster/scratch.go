// Package cluster makes scratch PostgreSQL clusters, runs their servers and talks to them.
//
// A server listens only on a socket in its own folder, and a connection can be
// made only from a Server, so nothing here can reach another cluster. However
// this process ends, its servers stop and their folders go.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// A Scratch is a private folder for clusters. It must be closed.
type Scratch struct {
	dir      string
	root     *os.Root // dir, held open because its owner could replace it with a link
	owner    account
	clusters int
	// inUse is the write end of a pipe, held by this process and by every program that it starts.
	// The clean-up begins when a line is written to it, or when all of them have ended.
	inUse                           *os.File
	removeTablespaces, removeFolder *exec.Cmd
}

// NewScratch makes a folder for the named user, or for a default one, in $TMPDIR
// or else in /var/tmp, which unlike /tmp is on a disk. It takes PostgreSQL's own
// variables, such as PGHOST and PGOPTIONS, out of this process's environment.
func NewScratch(ctx context.Context, userName string) (*Scratch, error) {
	owner, err := chooseAccount(userName)
	if err != nil {
		return nil, err
	}
	unsetPostgresVariables()
	parent := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	s := &Scratch{owner: owner}
	if s.dir, err = safefile.ScratchFolder(parent, "cacheprof-pg-"); err != nil {
		return nil, fmt.Errorf("cannot make a scratch folder in %w; set TMPDIR to a folder with room for the data", err)
	}
	if s.root, err = os.OpenRoot(s.dir); err == nil {
		err = s.startCleanup()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(s.dir))
	}
	if c := owner.credential; c != nil {
		err = s.root.Chown(".", int(c.Uid), int(c.Gid))
	}
	if err == nil {
		if err = s.shell(ctx, ":"); errors.Is(err, os.ErrPermission) {
			err = fmt.Errorf("the servers run as %s, who cannot enter %s; set TMPDIR to a folder that they can",
				owner.name, parent)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var postgresVariable = regexp.MustCompile(`^PG[A-Z]\w*`)

func unsetPostgresVariables() {
	for _, variable := range os.Environ() {
		if name := postgresVariable.FindString(variable); name != "" {
			os.Unsetenv(name)
		}
	}
}

// startCleanup starts two shells, each of which waits for a line or the end of its input.
// The first removes tablespaces. It runs as the owner, because it follows their links.
// When it ends, the second removes the folder, which the owner may not be allowed to do.
func (s *Scratch) startCleanup() error {
	input, inUse, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	waitThen := func(script string, credential *syscall.Credential) *exec.Cmd {
		cmd := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; "+script, "cacheprof-cleanup", s.dir)
		cmd.Env = []string{"PATH=/usr/bin:/bin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: credential}
		return cmd
	}
	s.removeTablespaces = waitThen(`set -- "$1"/*; `+removeOutsideTablespaces, s.owner.credential)
	s.removeFolder = waitThen(`rm -rf "$1"`, nil)
	s.removeTablespaces.Stdin = input
	if s.removeFolder.Stdin, err = s.removeTablespaces.StdoutPipe(); err == nil {
		err = s.removeTablespaces.Start()
	}
	if err == nil {
		err = s.removeFolder.Start()
	}
	if err != nil {
		return errors.Join(err, inUse.Close())
	}
	s.inUse = inUse
	return nil
}

// Close removes the folder. Its servers must have stopped.
func (s *Scratch) Close() error {
	_, _ = s.inUse.WriteString("\n") // If the shell has gone, Wait says so.
	s.inUse.Close()
	s.root.Close()
	err := s.removeTablespaces.Wait()
	if err != nil {
		err = fmt.Errorf("removing tablespaces: %w", err)
	}
	if s.removeFolder.Wait() != nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	return err
}

// command prepares a program to run as the owner. It gets the stop signal when the context or this process ends.
// The kernel also sends that when the thread that forked ends, so the caller must lock its thread until Wait returns.
func (s *Scratch) command(ctx context.Context, stop syscall.Signal, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.ExtraFiles = s.dir, []*os.File{s.inUse}
	// In a session of its own, so that Ctrl-C reaches only this process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner.credential, Setsid: true, Pdeathsig: stop}
	// Signal the program and not its group: the server that initdb bootstraps would leave its shared memory.
	cmd.Cancel = func() error { return cmd.Process.Signal(stop) }
	// This is longer than the five seconds for which a postmaster waits for its children.
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// run returns the output of a program that has to succeed.
func (s *Scratch) run(ctx context.Context, program string, args ...string) (string, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	output, err := s.command(ctx, syscall.SIGTERM, program, args...).CombinedOutput()
	text := strings.TrimSpace(string(output))
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("%s failed (%w):\n%s", program, err, text)
	}
	return text, err
}

// shell runs a script as the owner, and stops at its first failure.
func (s *Scratch) shell(ctx context.Context, script string, args ...string) error {
	_, err := s.run(ctx, "/bin/sh", append([]string{"-ec", script, "cacheprof"}, args...)...)
	return err
}
