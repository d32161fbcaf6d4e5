package agent

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// filesOf predicts the files that a command will run: the programs that its words name, since the
// first may only be a shell or a wrapper, and the libraries that they link. A probe that waited for
// its file to be mapped would miss calls.
func filesOf(cmd *exec.Cmd) []string {
	const maxWords = 64
	words := strings.FieldsFunc(strings.Join(cmd.Args[1:], " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })

	var files []string
	seen := map[string]bool{}
	for _, word := range append([]string{cmd.Path}, words[:min(len(words), maxWords)]...) {
		if strings.Contains(word, "/") && !filepath.IsAbs(word) && cmd.Dir != "" {
			word = filepath.Join(cmd.Dir, word)
		}
		if program, err := exec.LookPath(word); err == nil && !seen[program] {
			seen[program] = true
			files = append(append(files, program), librariesOf(program, cmd.Env)...)
		}
	}
	return files
}

var listedLibrary = regexp.MustCompile(`(?m)^\t(?:.+ => )?(.+) \(0x[0-9a-f]+\)$`)

// librariesOf asks the system's loader, which follows every rule of the search without running the
// program. It lists none for a static program or a script.
func librariesOf(program string, env []string) []string {
	loaders, _ := filepath.Glob("/lib*/ld*.so.[12]")
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()

	var libraries []string
	for _, loader := range loaders {
		list := exec.CommandContext(ctx, loader, "--list", program)
		list.Env = env
		listing, _ := list.Output()
		for _, match := range listedLibrary.FindAllSubmatch(listing, -1) {
			libraries = append(libraries, string(match[1]))
		}
	}
	return libraries
}
