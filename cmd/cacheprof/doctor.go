package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/host"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can measure, and how to fix the rest",
		Long: `Doctor checks privileges, BPF, the counters, NUMA and the settings that make
benchmarks noisy. "warn" means poorer or noisier results, and "fail" that
something will not work. It changes nothing, and exits 0 whatever it finds.`,
		Example: `  sudo cacheprof doctor
  sudo cacheprof doctor --json | jq -r '.checks[] | select(.status != "ok") | .fix'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := host.Checks()
			if asJSON {
				return writeFindings(cmd.OutOrStdout(), map[string]any{"checks": checks})
			}
			return host.Document(checks).WriteText(cmd.OutOrStdout(), render.Terminal)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

func writeFindings(w io.Writer, findings any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // fixes are shell commands
	return encoder.Encode(findings)
}
