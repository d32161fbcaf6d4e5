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

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// A Scratch is a private folder for clusters. It must be closed.
type Scratch struct {
	dir      string
	root     *os.Root // dir, which its owner could swap for a link
	owner    account
	clusters int
	// The janitor removes the folder once it reads a line from the lifeline, or
	// once nobody holds that any more: neither this process nor any that it started.
	janitor  *exec.Cmd
	lifeline *os.File
}

// NewScratch makes a folder for the named user, or for a default one, in $TMPDIR
// or else in /var/tmp, which unlike /tmp is on a disk. It takes PostgreSQL's own
// variables, such as PGHOST and PGOPTIONS, out of this process's environment.
func NewScratch(ctx context.Context, userName string) (*Scratch, error) {
	owner, err := chooseAccount(userName)
	if err != nil {
		return nil, err
	}
	forgetEnvironment()
	parent := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	s := &Scratch{owner: owner}
	if s.dir, err = safefile.ScratchFolder(parent, "cacheprof-pg-"); err != nil {
		return nil, fmt.Errorf("cannot make a scratch folder in %w; set TMPDIR to a folder with room for the data", err)
	}
	if s.root, err = os.OpenRoot(s.dir); err == nil {
		err = s.startJanitor()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(s.dir))
	}
	if c := owner.credential; c != nil {
		err = s.root.Chown(".", int(c.Uid), int(c.Gid))
	}
	if err == nil {
		if _, err = s.run(ctx, "/bin/sh", "-c", ":"); errors.Is(err, os.ErrPermission) {
			err = fmt.Errorf("the servers run as %s, who cannot enter %s; set TMPDIR to a folder that they can", owner.name, parent)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var postgresVariable = regexp.MustCompile(`^PG[A-Z]\w*`)

func forgetEnvironment() {
	for _, variable := range os.Environ() {
		if name := postgresVariable.FindString(variable); name != "" {
			os.Unsetenv(name)
		}
	}
}

func (s *Scratch) startJanitor() error {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer watched.Close()
	s.janitor = exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; rm -rf "$1"`, "cacheprof-janitor", s.dir)
	s.janitor.Stdin, s.janitor.Env = watched, []string{"PATH=/usr/bin:/bin"}
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := s.janitor.Start(); err != nil {
		return errors.Join(err, lifeline.Close())
	}
	s.lifeline = lifeline
	return nil
}

// Close removes the folder. Its servers must have stopped.
func (s *Scratch) Close() error {
	_, _ = s.lifeline.WriteString("\n") // If the janitor has gone, Wait says so.
	s.lifeline.Close()
	s.root.Close()
	if s.janitor.Wait() != nil {
		return os.RemoveAll(s.dir)
	}
	return nil
}

// InMemory reports whether the folder is on a tmpfs, whose files cannot leave the page cache.
func (s *Scratch) InMemory() bool {
	var fs unix.Statfs_t
	return unix.Statfs(s.dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}

// command prepares a program to run as the owner. It gets the signal when the context or this process ends.
func (s *Scratch) command(ctx context.Context, stop syscall.Signal, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.ExtraFiles = s.dir, []*os.File{s.lifeline}
	// In a session of its own, so that Ctrl-C reaches only this process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner.credential, Setsid: true, Pdeathsig: stop}
	// Not to its group: the server that initdb bootstraps would die at once, and leave its shared memory.
	cmd.Cancel = func() error { return cmd.Process.Signal(stop) }
	// A postmaster gives its children five seconds.
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// run returns the output of a program that has to succeed.
func (s *Scratch) run(ctx context.Context, program string, args ...string) (string, error) {
	// The kernel sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	output, err := s.command(ctx, syscall.SIGTERM, program, args...).CombinedOutput()
	text := strings.TrimSpace(string(output))
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("%s failed (%w):\n%s", program, err, text)
	}
	return text, err
}
