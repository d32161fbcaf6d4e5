package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// noShell is the Shell that runs a command's words directly, which spares short commands a shell's start-up.
const noShell = "none"

func (c *Comparison) words(command string) ([]string, error) {
	if strings.TrimSpace(command) == "" {
		return nil, errors.New("a command is empty")
	}
	if c.Shell != noShell {
		return []string{c.Shell, "-c", command}, nil
	}
	words, err := shellquote.Split(command)
	if err != nil {
		return nil, fmt.Errorf("cannot split %q into words: %w", command, err)
	}
	return words, nil
}

// run hands a measured command, whose words New has checked, to a function that
// runs it and returns its status. If the command failed, the error shows its output.
func (c *Comparison) run(ctx context.Context, command string, underAgent func(*exec.Cmd) (status int, err error)) error {
	// With a pipe of its own, exec would wait for a child left in the background, and that would be timed.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	output := make(chan *tail, 1)
	go func() {
		var kept tail
		_, _ = io.Copy(&kept, reader)
		output <- &kept
	}()

	words, _ := c.words(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr = writer, writer
	status, err := underAgent(cmd)
	writer.Close()
	if status == 128+int(syscall.SIGINT) {
		// Ctrl-C may have reached the command a moment before this process.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	if err != nil || status == 0 || c.IgnoreFailure {
		return err
	}
	_ = reader.SetReadDeadline(time.Now().Add(time.Second))
	return fmt.Errorf("%q exited with status %d (--ignore-failure would go on)%s", command, status, (<-output).report())
}

// runHook runs a command that is not measured. It may start a server and leave
// it running, so it writes to a file, where a pipe would break under the server.
func (c *Comparison) runHook(ctx context.Context, kind, command string, start func(*exec.Cmd) error) error {
	if command == "" {
		return nil
	}
	log, err := safefile.Scratch(os.TempDir())
	if err != nil {
		return fmt.Errorf("cannot use the temporary folder %w; set TMPDIR to another", err)
	}
	defer log.Close()

	shell := c.Shell
	if shell == noShell {
		shell = "sh"
	}
	cmd := exec.CommandContext(ctx, shell, "-c", command)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err = start(cmd); err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		var output tail
		_, _ = io.Copy(&output, io.NewSectionReader(log, 0, math.MaxInt64))
		return fmt.Errorf("the %s command %q failed: %w%s", kind, command, err, output.report())
	}
	return nil
}
