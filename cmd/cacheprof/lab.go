package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/lab"
)

const quickRounds = 4

func newLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab [STUDY]",
		Short: "Repeat PostgreSQL's published prefetch experiments on this host",
		Long: `Lab runs a study on its own scan engine, sets the published figures beside this host's, and
judges the direction and the size of each published claim. As root it also leaves a profile for
each measured row. Without a study it lists them.`,
		Example: `  cacheprof lab numa

  # How near does the fastest scan come to the memory's limit?
  cacheprof lab numa --quick --variant stream,tuned --placement local

  # The same variants on a table of your own:
  cacheprof lab numa --heap $PGDATA/base/5/16384 --columns 'a int8, b text' --query 'select sum(a) from t'`,
		Args: cobra.MaximumNArgs(1),
	}
	shared := addExperimentFlags(cmd, experiment.Budget{Precision: 0.01, InPoints: true, TimeLimit: 30 * time.Second})

	var options lab.Options
	flags := cmd.Flags()
	flags.BoolVar(&options.Quick, "quick", false, fmt.Sprintf("use at most 64 MiB of data, and %d rounds", quickRounds))
	flags.IntVar(&options.Rows, "rows", 0,
		"give the table `N` rows (default: enough for several times the last-level cache)")
	flags.StringSliceVar(&options.Variants, "variant", nil, "run only this list of `V`; the first is the baseline")
	flags.Float64Var(&options.LatencyRatio, "latency-ratio", 1.6,
		"remote over local memory latency, `R`, for projecting what one node can't measure")
	flags.BoolVar(&options.Profile, "profile", true,
		"leave a profile for each measured row; --profile=false saves that time")
	flags.StringVar(&options.Scratch, "scratch", "",
		"put temporary files in `DIR`, which chooses the disk under test (default: the output folder)")
	flags.StringVar(&options.Heap.Path, "heap", "", "scan the PostgreSQL table in `FILE` in place of the study's own")
	flags.StringArrayVar(&options.Heap.Queries, "query", nil, "the `SQL` to run on it, as for scan; may be repeated")
	schema := addSchemaFlags(cmd)
	cmd.MarkFlagsRequiredTogether("heap", "query")
	cmd.MarkFlagsMutuallyExclusive("heap", "rows")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		hasHeap := options.Heap.Path != ""
		inRange := options.LatencyRatio >= 1 && options.LatencyRatio <= 100 // false for NaN
		switch {
		case hasHeap != (flags.Changed("columns") || flags.Changed("attributes")):
			return usagef("--heap goes together with --columns or --attributes")
		case flags.Changed("rows") && (options.Rows < 1 || options.Rows > lab.MaxRows):
			return usagef("--rows must be from 1 to %d", lab.MaxRows)
		case !inRange:
			return usagef("--latency-ratio must be from 1 to 100; cacheprof selftest measures it on a host with two nodes")
		case len(args) == 0 && !hasHeap:
			return listStudies(cmd)
		case len(args) == 0:
			args = []string{"numa"}
		}
		if hasHeap {
			if _, err = schema.parse(cmd.Context(), options.Heap.Queries...); err != nil {
				return err
			}
			options.Heap.Columns, options.Heap.Attributes = schema.columns, schema.json.String()
		}
		if options.Plan, err = shared.plan(cmd); err != nil {
			return err
		}
		if options.Quick && options.Rounds == 0 && !flags.Changed("precision") && !flags.Changed("time-limit") {
			options.Rounds = quickRounds
		}
		for i, variant := range options.Variants {
			options.Variants[i] = strings.ToLower(strings.TrimSpace(variant))
		}
		var run *results.Run
		err = shared.run(cmd, "lab", func(session *experiment.Session) error {
			run = session.Run
			return lab.Run(cmd.Context(), session, args[0], options)
		})
		if run != nil && len(run.Studies) > 1 && len(run.Claims) > 0 {
			_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", lab.Summary(run.Claims))
			err = errors.Join(err, printErr)
		}
		if _, ok := errors.AsType[lab.UsageError](err); ok {
			return usageError{err}
		}
		return err
	}
	return cmd
}

func studyChoices() []results.Study {
	return append(lab.Studies(), results.Study{ID: "all", Title: "Every study, in one report"})
}

func listStudies(cmd *cobra.Command) error {
	var list strings.Builder
	for _, study := range studyChoices() {
		fmt.Fprintf(&list, "%-10s %s\n", study.ID, study.Title)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), &list)
	return err
}

func newLabWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    lab.WorkerCommand,
		Hidden: true,
		RunE:   func(cmd *cobra.Command, _ []string) error { return lab.Serve(cmd.InOrStdin(), cmd.OutOrStdout()) },
	}
}
