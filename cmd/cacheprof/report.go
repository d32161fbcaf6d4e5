package main

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report"
	"github.com/cacheprof/cacheprof/scanlab/lab"
)

func newReportCommand() *cobra.Command {
	var (
		formatName, output string
		options            report.Options
		condition          failIf
	)
	cmd := &cobra.Command{
		Use:   "report DIR|FILE...",
		Short: "Print saved results, or set several runs side by side",
		Long: `Print the results that lab, compare, pg or stat --json saved.

Given several, report sets them side by side and names what differs between
their hosts. With --history it gives each run one line, and --fail-if judges only
the latest. A figure marked ~ is projected, not measured.`,
		Example: `  # A table for a mailing list, 72 columns wide
  cacheprof report out --format email

  # Two hosts on one offline page, with every flame graph
  cacheprof report xeon-out epyc-out -o both.html

  # The trend over the runs that CI has kept
  cacheprof report --history runs/* -o history.html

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
			runs := make([]*results.Run, len(paths))
			err = writeOutput(cmd, output, func(w io.Writer) (err error) {
				for i, path := range paths {
					if runs[i], err = results.Read(path); err != nil {
						return err
					}
					if err := safefile.CheckNotInput(output, inputsOf(path, runs[i])...); err != nil {
						return err
					}
					if format != report.JSON {
						describeArms(runs[i])
					}
				}
				return options.Write(w, format, runs...)
			})
			if err != nil {
				return err
			}
			if options.History {
				slices.SortStableFunc(runs, func(a, b *results.Run) int { return a.Started.Compare(b.Started) })
				runs = runs[len(runs)-1:]
			}
			return condition.check(cmd, runs...)
		},
	}
	cmd.Flags().StringVar(&formatName, "format", "",
		"`FORMAT` of the report: "+strings.Join(formatNames(), ", ")+" (default: by the name after -o, or text)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` in place of standard output")
	cmd.Flags().BoolVar(&options.History, "history", false,
		"give each run one line, in order of time, and mark where the host changed")
	condition.addTo(cmd)
	addVerboseFlag(cmd, &options.Verbose)
	return cmd
}

// describeArms says what the arms of the lab's studies are, where the file does not.
// Otherwise a floor would pass for the fastest arm.
func describeArms(run *results.Run) {
	for _, known := range lab.Studies() {
		for i, saved := range run.Studies {
			if saved.ID == known.ID && saved.Arms == nil {
				run.Studies[i].Arms = known.Arms
			}
		}
	}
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
