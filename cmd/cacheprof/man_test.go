package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func documentedCommands() []*cobra.Command {
	root := newRootCommand()
	list := []*cobra.Command{root}
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			list = append(list, cmd)
		}
	}
	return list
}

func TestManPagesSayAllThatHelpSays(t *testing.T) {
	dir := t.TempDir()
	testbed.Run(t, "man", dir).Succeeded(t)
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, cmd := range documentedCommands() {
		mandoc := exec.Command("mandoc", "-Werror", "-Tascii", "-Owidth=1000", filepath.Join(dir, manName(cmd)+".1"))
		// Bold letters are struck twice.
		page := oneLine(regexp.MustCompile(".\b").ReplaceAllString(testbed.Capture(t, mandoc).Succeeded(t).Stdout, ""))
		for _, want := range append(strings.Split(cmd.Flags().FlagUsages(), "\n"), cmd.Short, cmd.Long, cmd.Example) {
			if !strings.Contains(page, oneLine(want)) {
				t.Errorf("%s lacks %q:\n%s", manName(cmd), want, page)
			}
		}
	}
}

// An example that names a flag which is gone would mislead in the help and the manual alike.
func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	call := regexp.MustCompile(`(?m)^ *(?:sudo |source <\()?cacheprof ([^|>\n]*)`)
	for _, documented := range documentedCommands() {
		calls := call.FindAllStringSubmatch(strings.ReplaceAll(documented.Example, "\\\n", ""), -1)
		if len(calls) == 0 {
			t.Errorf("%s has no example", documented.Name())
		}
		for _, match := range calls {
			words, err := shellquote.Split(regexp.MustCompile(`\$\(.*?\)`).ReplaceAllString(match[1], "1"))
			if err == nil {
				var cmd *cobra.Command
				if cmd, words, err = newRootCommand().Find(words); err == nil {
					err = cmd.ParseFlags(words)
				}
			}
			if err != nil {
				t.Errorf("%s: %v", match[0], err)
			}
		}
	}
}
