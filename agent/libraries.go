package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

// filesOf predicts files that a command will run, because a probe that waited for its file to be
// mapped would miss calls. They are the libraries that it links and, since it may only be a shell
// or a wrapper, the programs that its arguments name. Those may never be meant to run, so the
// loader is not shown them.
func filesOf(ctx context.Context, cmd *exec.Cmd, space spaces.Space) []string {
	const maxWords = 64
	words := strings.FieldsFunc(strings.Join(cmd.Args[1:], " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })

	files := librariesOf(ctx, cmd, space)
	for _, word := range words[:min(len(words), maxWords)] {
		if program, err := exec.LookPath(word); err == nil {
			files = append(files, program)
		}
	}
	return files
}

var listedLibrary = regexp.MustCompile(`(?m)^\t(?:.+ => )?(.+) \(0x[0-9a-f]+\)$`)

// librariesOf asks the loader of a command that is held at its start, which follows every rule of
// the search without running the program. The loader is the only other file mapped by then.
// It runs as the command does, so it opens nothing that the command is not about to.
func librariesOf(ctx context.Context, cmd *exec.Cmd, space spaces.Space) (libraries []string) {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", cmd.Process.Pid))
	i := slices.IndexFunc(space, func(m spaces.Mapping) bool { return m.Object.IsFile() && m.Object.Path != program })
	if i < 0 || program == "" {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	list := exec.CommandContext(ctx, space[i].Object.Path, "--list", program)
	list.Env, list.Dir = cmd.Env, cmd.Dir
	list.SysProcAttr = &syscall.SysProcAttr{Credential: cmd.SysProcAttr.Credential, Pdeathsig: syscall.SIGKILL}
	listing, _ := list.Output() // the command will complain of a missing library itself
	for _, match := range listedLibrary.FindAllSubmatch(listing, -1) {
		libraries = append(libraries, string(match[1]))
	}
	return libraries
}
