package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/plain"
	"github.com/cacheprof/cacheprof/internal/probes/host"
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
			_, err := fmt.Fprint(cmd.OutOrStdout(), formatChecks(checks))
			return err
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

// formatChecks puts checks under the host's name, within 100 columns.
func formatChecks(checks []host.Check) string {
	const detailWidth = 71
	t := table.NewWriter()
	t.Style().Options, t.Style().Box.PaddingLeft, t.Style().Box.PaddingRight = table.OptionsNoBordersAndSeparators, "", "  "
	t.SuppressTrailingSpaces()
	t.SetColumnConfigs([]table.ColumnConfig{{Number: 3, WidthMax: detailWidth, WidthMaxEnforcer: text.WrapSoft}})
	for _, c := range checks {
		t.AppendRow(table.Row{c.Status, c.ID, c.Detail})
		if c.Fix != "" {
			t.AppendRow(table.Row{"", "", "fix: " + c.Fix})
		}
	}
	info := host.Describe()
	return plain.Lines(fmt.Sprintf("%s, %d CPUs, Linux %s on %s\n\n%s\n", info.CPU, info.CPUs, info.Kernel, info.Arch, t.Render()))
}
