package main

import (
	_ "embed"
	"io"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// The pages have a template of their own because cobra's generator reads help as Markdown,
// which eats the star of count(*), and prints each flag's default in place of its argument.
//
//go:embed man.roff
var manTemplate string

func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "man DIR",
		Short: "Write a manual page for each command",
		Long: `Man writes each command's help as a manual page, to a folder that exists.
The packages and "make install" have already done so.`,
		Example: `  mkdir -p ~/.local/share/man/man1
  cacheprof man ~/.local/share/man/man1
  man cacheprof-record`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return writeManPages(args[0], cmd.Root()) },
	}
}

func writeManPages(dir string, root *cobra.Command) error {
	page := template.Must(template.New("man").Funcs(template.FuncMap{
		"roff":       escapeRoff,
		"name":       manName,
		"date":       commitTime,
		"version":    release,
		"upper":      strings.ToUpper,
		"paragraphs": func(text string) []string { return strings.Split(text, "\n\n") },
		"indented":   func(text string) bool { return strings.HasPrefix(text, " ") },
		"flags":      describeFlags,
	}).Parse(manTemplate))

	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		if !cmd.IsAvailableCommand() {
			continue
		}
		cmd.InitDefaultHelpFlag()
		cmd.InitDefaultVersionFlag()
		path := filepath.Join(dir, manName(cmd)+".1")
		if err := safefile.Write(path, func(w io.Writer) error { return page.Execute(w, cmd) }); err != nil {
			return err
		}
	}
	return nil
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// escapeRoff keeps lines from being read as requests, and keeps examples fit to paste into a shell.
func escapeRoff(text string) string {
	return `\&` + strings.NewReplacer("\n", "\n\\&", `\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`).Replace(text)
}

type flagHelp struct{ Spelling, Usage string }

// describeFlags takes the words from --help, as only pflag knows which defaults are worth showing.
func describeFlags(cmd *cobra.Command) (list []flagHelp) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		var alone pflag.FlagSet
		alone.AddFlag(flag)
		spelling, usage, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		list = append(list, flagHelp{spelling, usage})
	})
	return list
}
