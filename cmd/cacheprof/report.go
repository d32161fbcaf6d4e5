package main

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report"
)

func newReportCommand() *cobra.Command {
	var formatName, output string
	cmd := &cobra.Command{
		Use:   "report DIR|FILE...",
		Short: "Print saved results, or set several runs side by side",
		Long: `Print the results that lab, compare, pg or stat --json saved.

Given several, report sets them side by side and names what differs between
their hosts. A figure marked ~ is projected, not measured.`,
		Example: `  # A table for a mailing list, 72 columns wide
  cacheprof report out --format email

  # Two hosts on one offline page, with every flame graph
  cacheprof report xeon-out epyc-out -o both.html

  # Every round, for benchstat
  cacheprof report out --format benchstat | benchstat -col /arm -`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			format, err := chooseFormat(formatName, output)
			if err != nil {
				return usageError{err}
			}
			if len(paths) == 0 {
				return usagef("name a results folder or file")
			}
			return writeOutput(cmd, output, func(w io.Writer) (err error) {
				runs := make([]*results.Run, len(paths))
				for i, path := range paths {
					if runs[i], err = results.Read(path); err != nil {
						return err
					}
					if err := safefile.CheckNotInput(output, inputsOf(path, runs[i])...); err != nil {
						return err
					}
				}
				return report.Write(w, format, runs...)
			})
		},
	}
	cmd.Flags().StringVar(&formatName, "format", "",
		"`FORMAT` of the report: "+strings.Join(formatNames(), ", ")+" (default: by the name after -o, or text)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` in place of standard output")
	return cmd
}

// inputsOf returns the files of a run that was read from path, which is a results file or its folder.
func inputsOf(path string, run *results.Run) []string {
	inputs := []string{path, filepath.Join(path, results.FileName)}
	for _, row := range run.Rows {
		inputs = append(inputs, filepath.Join(run.Dir, row.Profile))
	}
	return inputs
}

func formatNames() (names []string) {
	for _, format := range report.Formats() {
		names = append(names, string(format))
	}
	return names
}

func chooseFormat(name, output string) (report.Format, error) {
	if name != "" {
		return report.ParseFormat(name)
	}
	if format, err := report.ParseFormat(strings.TrimPrefix(filepath.Ext(output), ".")); err == nil {
		return format, nil
	}
	return report.Text, nil
}
