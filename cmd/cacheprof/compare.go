package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/experiment/compare"
)

func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare [flags] 'COMMAND'...",
		Short: "Tell whether one command is faster than another, under each NUMA placement",
		Long: `Compare runs the commands in shuffled order, round after round, and gives each one's change
against the first with a 95% interval. By default it runs 10 rounds under local, remote and
interleaved placement, as far as the host has them.`,
		Example: `  # Is the patched build faster, and in which functions?
  cacheprof compare --profile -n head -n patched './head/sortbench' './patched/sortbench'

  # Sweep a parameter, until each ratio is known to within 1%.
  cacheprof compare --precision 1% -L size 1M,64M 'old --size {size}' 'new --size {size}'`,
		Args: cobra.MinimumNArgs(1),
	}
	shared := addExperimentFlags(cmd, experiment.Budget{Rounds: 10, Precision: 0.01, TimeLimit: 5 * time.Minute})

	var options compare.Options
	flags := cmd.Flags()
	flags.StringArrayVarP(&options.Names, "name", "n", nil, "call the next command `NAME` in the results")
	flags.BoolVar(&shared.profile, "profile", false, "also profile each command in each round, in a run of its own")
	flags.IntVarP(&options.Warmup, "warmup", "w", 0, "run each command `N` times before measuring")
	flags.StringVarP(&options.Setup, "setup", "s", "", "run `COMMAND` once before the rounds")
	flags.StringArrayVarP(&options.Prepare, "prepare", "p", nil, "run `COMMAND` before every run; give it once, or once for each command")
	flags.StringVarP(&options.Cleanup, "cleanup", "c", "", "run `COMMAND` after the rounds, however they end")
	flags.StringVarP(&options.Shell, "shell", "S", "sh", "run the commands with `SHELL`, or directly with none")
	flags.BoolVarP(&options.IgnoreFailure, "ignore-failure", "i", false, "go on when a command exits with a status other than 0")

	// As in hyperfine, these flags take several words. The flag parser takes
	// the first, and leaves the others among the commands, from position at.
	type sweep struct {
		name      string
		at, words int
	}
	var sweeps []sweep
	sweepOf := func(words int) func(string) error {
		return func(name string) error {
			sweeps = append(sweeps, sweep{name, flags.NArg(), words})
			return nil
		}
	}
	flags.FuncP("parameter-list", "L", "put each value in place of {VAR}, given `VAR A,B,...`", sweepOf(1))
	flags.FuncP("parameter-scan", "P", "put each number in place of {VAR}, given `VAR MIN MAX`", sweepOf(2))
	step := flags.StringP("parameter-step-size", "D", "1", "scan in steps of `DELTA`")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		for _, s := range slices.Backward(sweeps) {
			if s.at+s.words >= len(args) {
				return usagef("parameter %s needs its values and a command, as in: -L %[1]s 1,2,4 'work {%[1]s}'", s.name)
			}
			parameter := compare.Parameter{Name: s.name, Values: strings.Split(args[s.at], ",")}
			if s.words == 2 {
				if parameter, err = compare.Scan(s.name, args[s.at], args[s.at+1], *step); err != nil {
					return usageError{err}
				}
			}
			options.Parameters = slices.Insert(options.Parameters, 0, parameter)
			args = slices.Delete(args, s.at, s.at+s.words)
		}
		options.Commands = args
		if options.Plan, err = shared.plan(cmd); err != nil {
			return err
		}
		comparison, err := compare.New(options)
		if err != nil {
			return usageError{err}
		}
		return shared.run(cmd, "compare", func(session *experiment.Session) error {
			defer session.Run.Judge()
			return comparison.Run(cmd.Context(), session)
		})
	}
	return cmd
}
