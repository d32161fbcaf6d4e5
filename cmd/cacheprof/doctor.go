package main

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can measure, and how to fix the rest",
		Long: `Doctor checks privileges, BPF, the counters, NUMA and the settings that make
benchmarks noisy, and records a short profile of itself. "warn" means poorer or
noisier results, and "fail" that something will not work. It changes nothing,
and exits 0 whatever it finds.`,
		Example: `  sudo cacheprof doctor
  sudo cacheprof doctor --json | jq -r '.checks[] | select(.status != "ok") | .fix'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := host.Checks(selfRecorder(cmd.Context()))
			if err := context.Cause(cmd.Context()); err != nil {
				return err // An interrupted recording says nothing about the host.
			}
			if asJSON {
				return writeFindings(cmd.OutOrStdout(), map[string]any{"checks": checks})
			}
			return host.Document(checks).WriteText(cmd.OutOrStdout(), render.Terminal)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

// selfRecorder records this process with the agent.
func selfRecorder(ctx context.Context) host.Recorder {
	return func(e events.Event, work func()) (*profile.Profile, error) {
		recording, err := agent.Record(ctx, agent.Process(os.Getpid()), agent.RecordOptions{Events: []events.Event{e}})
		if err != nil {
			return nil, err
		}
		work()
		p, _, err := recording.Stop(ctx)
		return p, err
	}
}

func writeFindings(w io.Writer, findings any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // fixes are shell commands
	return encoder.Encode(findings)
}
