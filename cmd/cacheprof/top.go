package main

import (
	"fmt"
	"io"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results/profiles"
)

func newTopCommand() *cobra.Command {
	var (
		options  profiles.TopOptions
		basePath string
	)
	cmd := &cobra.Command{
		Use:   "top PROFILE",
		Short: "Print a profile's hottest functions, with a column for each event",
		Long: `Top prints the functions on which a pprof profile's events fell, and the
miss ratio, remote share and IPC of each where the events give them.

With --base it prints the functions and call paths that changed most. Two
single runs also differ by chance; 'cacheprof compare --profile' gives intervals.`,
		Example: `  cacheprof record -o after.pb.gz -- ./server --bench
  cacheprof top after.pb.gz --sort LLC-load-misses
  cacheprof top after.pb.gz --base before.pb.gz`,
		Args: oneProfile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Limit < 0 {
				return usagef("--limit is a number of rows, or 0 for all")
			}
			return renderProfile(cmd, args[0], basePath, "", func(w io.Writer, p, base *profile.Profile) error {
				options.Base = base
				return profiles.Top(w, p, options)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&basePath, "base", "", "print the changes from this `PROFILE`")
	flags.StringVarP(&options.Sort, "sort", "s", "", "order the rows by this `EVENT` (default: the profile's main one)")
	flags.IntVarP(&options.Limit, "limit", "n", 20, "print at most `N` rows, or all for 0")
	flags.BoolVar(&options.Callees, "children", false, "count in each function what it calls")
	return cmd
}

func oneProfile(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one profile, not %d; one to compare it with goes after --base", len(args))
	}
	return nil
}

// renderProfile renders a profile, with its base unless basePath is empty.
func renderProfile(cmd *cobra.Command, path, basePath, output string,
	fill func(w io.Writer, p, base *profile.Profile) error,
) error {
	if err := safefile.CheckNotInput(output, path, basePath); err != nil {
		return err
	}
	return writeOutput(cmd, output, func(w io.Writer) error {
		var base *profile.Profile
		p, err := profiles.Read(path)
		if err == nil && basePath != "" {
			base, err = profiles.Read(basePath)
		}
		if err != nil {
			return err
		}
		if err := fill(w, p, base); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}
