package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/selftest"
)

func newSelftestCommand() *cobra.Command {
	var (
		asJSON bool
		cpu    int
	)
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Check each event against known work, and measure memory from node to node",
		Long: `Selftest runs work whose answer is known: a loop, page faults, and pointer chases
in each cache and in local and remote memory. It says of each event whether it
counts what its name claims, and whether a profile's samples add up to that
count. It exits 1 if one fails. Then it prints the latency and bandwidth from
each node to each node, and the latency ratio for the lab's projections.`,
		Example: `  sudo cacheprof selftest
  sudo cacheprof selftest --json | jq .latency_ratio.value`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := selftest.Run(cmd.Context(), cpu, selfRecorder(cmd.Context()))
			if len(report.Checks) == 0 {
				return err
			}
			var writeErr error
			if asJSON {
				writeErr = writeFindings(cmd.OutOrStdout(), report)
			} else {
				writeErr = report.Document().WriteText(cmd.OutOrStdout(), render.Terminal)
			}
			if err := errors.Join(err, writeErr); err != nil {
				return err
			}
			if report.Failed() {
				return exitStatus(statusFailed)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().IntVar(&cpu, "cpu", -1, "test on CPU `N`, such as an efficiency core; -1 chooses one")
	return cmd
}
