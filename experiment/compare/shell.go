package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"
)

// NoShell is the Shell that splits a measured command into words, and runs those.
const NoShell = "none"

// A shell is the words that come before -c. It is nil for NoShell.
type shell []string

var defaultShell = shell{"sh"}

func parseShell(text string) (shell, error) {
	switch text {
	case NoShell:
		return nil, nil
	case "", "default":
		return defaultShell, nil
	}
	words, err := shellquote.Split(text)
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("--shell %q is not a command line, such as 'bash --norc'", text)
	}
	return words, nil
}

// check says why a command cannot be run.
func (s shell) check(text string) error {
	words := strings.Fields(text)
	if s == nil {
		var err error
		if words, err = shellquote.Split(text); err != nil {
			return err
		}
	}
	if len(words) == 0 {
		return errors.New("it is empty")
	}
	return nil
}

// command prepares a command that has passed check.
func (s shell) command(text string) *exec.Cmd {
	words := slices.Concat(s, []string{"-c", text})
	if s == nil {
		words, _ = shellquote.Split(text)
	}
	return exec.Command(words[0], words[1:]...)
}

// A gate holds a shell between its start-up and its command, so that only the command is timed.
// It is a socket on the shell's standard input. A nil gate holds nothing.
type gate struct{ ours, theirs *os.File }

// gateScript says that the shell is ready, and waits for a line in reply.
const gateScript = "echo >&0; read -r REPLY; exec </dev/null\n"

// posixShells are those that can run gateScript.
var posixShells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}

// gatedCommand is like command, and has a gate if the shell is one of posixShells.
func (s shell) gatedCommand(text string) (*exec.Cmd, *gate, error) {
	if s == nil || !slices.Contains(posixShells, filepath.Base(s[0])) {
		return s.command(text), nil, nil
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket for the shell: %w", err)
	}
	g := &gate{os.NewFile(uintptr(ends[0]), "gate"), os.NewFile(uintptr(ends[1]), "gate")}
	cmd := s.command(gateScript + text)
	cmd.Stdin = g.theirs
	return cmd, g, nil
}

// open waits until the started shell is ready, calls startClock, and lets the shell go on.
// If the shell or the context ends first, it does neither.
func (g *gate) open(ctx context.Context, startClock func() error) error {
	if g == nil {
		return nil
	}
	g.theirs.Close()
	fd := int(g.ours.Fd())
	defer context.AfterFunc(ctx, func() { _ = unix.Shutdown(fd, unix.SHUT_RD) })()
	newline := make([]byte, 1)
	if n, _ := g.ours.Read(newline); n == 0 {
		return nil
	}
	err := startClock()
	_, _ = g.ours.WriteString("\n") // if the shell has died, its status tells
	return err
}

func (g *gate) close() {
	if g != nil {
		g.ours.Close()
		g.theirs.Close()
	}
}
