package main

import (
	"context"
	"fmt"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/pproffile"
	"github.com/cacheprof/cacheprof/internal/results/hot"
)

func newTopCommand() *cobra.Command {
	var (
		options  hot.TopOptions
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
			p, base, err := readProfiles(cmd.Context(), args[0], basePath)
			if err != nil {
				return err
			}
			options.Base = base
			if err := hot.Top(cmd.OutOrStdout(), p, options); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return nil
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

// readProfiles reads a profile, and its base unless basePath is empty.
// Either may be a pipe that never ends, so it gives up on a signal.
func readProfiles(ctx context.Context, path, basePath string) (*profile.Profile, *profile.Profile, error) {
	var p, base *profile.Profile
	done := make(chan error, 1)
	go func() {
		var err error
		if p, err = pproffile.Read(path); err == nil && basePath != "" {
			base, err = pproffile.Read(basePath)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return p, base, err
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}
