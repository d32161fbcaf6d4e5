package agent

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// filesOf predicts files that a command will run, because a probe that waited for its file to be
// mapped would miss calls. They are the libraries that it links and, since it may only be a shell
// or a wrapper, the programs that its arguments name. Those may never be meant to run, so the
// loader is not shown them.
func filesOf(cmd *exec.Cmd) []string {
	const maxWords = 64
	words := strings.FieldsFunc(strings.Join(cmd.Args[1:], " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })

	files := librariesOf(cmd)
	for _, word := range words[:min(len(words), maxWords)] {
		if program, err := exec.LookPath(word); err == nil {
			files = append(files, program)
		}
	}
	return files
}

var listedLibrary = regexp.MustCompile(`(?m)^\t(?:.+ => )?(.+) \(0x[0-9a-f]+\)$`)

// librariesOf asks the system's loader, which follows every rule of the search without running the
// program. It lists none for a static program or a script.
func librariesOf(cmd *exec.Cmd) []string {
	loaders, _ := filepath.Glob("/lib*/ld*.so.[12]")
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()

	var libraries []string
	for _, loader := range loaders {
		list := exec.CommandContext(ctx, loader, "--list", cmd.Path)
		list.Env, list.Dir = cmd.Env, cmd.Dir
		listing, _ := list.Output()
		for _, match := range listedLibrary.FindAllSubmatch(listing, -1) {
			libraries = append(libraries, string(match[1]))
		}
	}
	return libraries
}
