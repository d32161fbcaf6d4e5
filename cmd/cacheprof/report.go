package main

import (
	"bytes"
	"io"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/outfile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report"
)

func newReportCommand() *cobra.Command {
	var formats []string
	for _, format := range report.Formats() {
		formats = append(formats, string(format))
	}
	var format, output string
	cmd := &cobra.Command{
		Use:   "report DIR|FILE...",
		Short: "Print saved results, or set several runs side by side",
		Long: `Print the results that lab, compare, pg or stat --json saved.

Given several, report sets them side by side and names what differs between
their hosts. A figure marked ~ is projected, not measured.`,
		Example: `  # A table for a mailing list, 72 columns wide
  cacheprof report out --format email

  # Two hosts on one offline page, with every flame graph
  cacheprof report xeon-out epyc-out --format html -o both.html

  # Every round, for benchstat
  cacheprof report out --format benchstat | benchstat -col /arm -`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if format = strings.ToLower(format); !slices.Contains(formats, format) {
				return usagef("unknown format %q; choose from %s", format, strings.Join(formats, ", "))
			}
			if len(paths) == 0 {
				return usagef("name a results folder or file")
			}
			signal.Reset() // There is nothing to keep, so Ctrl-C may end a read from a pipe.
			var runs []*results.Run
			for _, path := range paths {
				run, err := results.Read(path)
				if err != nil {
					return err
				}
				runs = append(runs, run)
			}
			var text bytes.Buffer
			if err := report.Write(&text, report.Format(format), runs...); err != nil {
				return err
			}
			write := func(w io.Writer) error {
				_, err := text.WriteTo(w)
				return err
			}
			if output != "" {
				return outfile.Write(output, write)
			}
			return write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&format, "format", string(report.Text), "`FORMAT` of the report: "+strings.Join(formats, ", "))
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` in place of standard output")
	return cmd
}
