package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results/report"
)

// experimentFlags are the flags of every command that runs rounds.
type experimentFlags struct {
	budget     experiment.Budget
	placements []string
	named      []string // the placements, as rows spell them
	events     []string
	cpu        int
	dir        string
	labels     labels
	failIf     failIf
	verbose    bool
	// profile is set by the commands that have a --profile flag.
	profile bool
}

func addExperimentFlags(cmd *cobra.Command, defaults experiment.Budget) *experimentFlags {
	f := &experimentFlags{budget: defaults, labels: labels{}}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.placements, "placement", nil,
		"where memory goes, as a list of `P`: local, remote, interleave, node:N or default")
	flags.IntVar(&f.cpu, "cpu", -1, "pin the work to CPU `N`, which local and remote are relative to")
	flags.Lookup("cpu").DefValue = "0" // Keeps -1 out of the help.
	flags.StringArrayVarP(&f.events, "event", "e", nil, "count these `EVENTS` in place of the default ones")
	flags.IntVarP(&f.budget.Rounds, "rounds", "r", defaults.Rounds, "run exactly `N` rounds")
	flags.Var((*percentage)(&f.budget.Precision), "precision",
		"run until every interval is within plus or minus this `PERCENT`")
	flags.DurationVar(&f.budget.TimeLimit, "time-limit", defaults.TimeLimit,
		"stop short of that precision after this `DURATION`")
	flags.StringVarP(&f.dir, "output", "o", "",
		"write results, profiles and the report to `DIR` (default: a new folder in cacheprof-out)")
	flags.Var(f.labels, "label", "save `NAME=VALUE` with the results, such as the commit; may be repeated")
	f.failIf.addTo(cmd)
	addVerboseFlag(cmd, &f.verbose)
	cmd.MarkFlagsMutuallyExclusive("rounds", "precision")
	cmd.MarkFlagsMutuallyExclusive("rounds", "time-limit")
	return f
}

func addVerboseFlag(cmd *cobra.Command, verbose *bool) {
	cmd.Flags().BoolVarP(verbose, "verbose", "v", false, "print every figure, footnote and changed code path")
}

func (f *experimentFlags) plan(cmd *cobra.Command) (experiment.Plan, error) {
	plan := experiment.Plan{CPU: f.cpu, EventLists: f.events, ProfileEveryRound: f.profile, Budget: f.budget}
	changed := cmd.Flags().Changed
	switch {
	case changed("rounds") && (plan.Rounds < 1 || plan.Rounds > experiment.MaxRounds):
		return plan, usagef("--rounds must be from 1 to %d", experiment.MaxRounds)
	case changed("rounds") && plan.Rounds == 1 && f.failIf.slower:
		return plan, usagef("one round has no interval for --fail-if to judge; use more --rounds")
	case changed("cpu") && plan.CPU < 0:
		return plan, usagef("--cpu must not be negative")
	case plan.TimeLimit <= 0:
		return plan, usagef("--time-limit must be positive")
	case changed("precision") || changed("time-limit"):
		plan.Rounds = 0
	}
	for _, name := range f.placements {
		placement, err := numa.ParsePlacement(name)
		if err != nil {
			return plan, usageError{err}
		}
		if !slices.Contains(plan.Placements, placement) {
			plan.Placements = append(plan.Placements, placement)
			f.named = append(f.named, string(placement))
		}
	}
	if len(f.events) > 0 {
		var err error
		if plan.Events, err = events.Parse(f.events...); err != nil {
			return plan, usageError{err}
		}
	}
	return plan, nil
}

// run saves and prints whatever measure has put in the session, even if it then failed.
func (f *experimentFlags) run(cmd *cobra.Command, name string, measure func(*experiment.Session) error) error {
	session, err := experiment.Begin(f.dir, name, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	run := session.Run
	run.Labels, run.Placements = f.labels, f.named
	err = measure(session)
	saveErr := session.Save()
	if len(run.Rows) == 0 {
		warn(cmd, run.Warnings...)
		return err
	}
	printed := *run
	printed.Warnings = nil
	printErr := report.Options{Verbose: f.verbose}.Write(cmd.OutOrStdout(), report.Text, &printed)
	warn(cmd, run.Warnings...)
	if saveErr != nil {
		return errors.Join(err, saveErr, printErr)
	}
	cmd.PrintErrln("Saved, with charts and notes:", render.Escape(filepath.Join(session.Dir, "report.html")))
	if run.Interrupted {
		return errors.Join(err, printErr)
	}
	return errors.Join(err, printErr, f.failIf.check(cmd, run))
}

// labels is the value of --label.
type labels map[string]string

func (l labels) Set(text string) error {
	name, value, _ := strings.Cut(render.MaskSecrets(text), "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	switch {
	case name == "" || value == "":
		return errors.New("want a name and a value, such as commit=1a2b3c")
	case l[name] != "":
		return fmt.Errorf("the label %s already has a value", name)
	}
	l[name] = value
	return nil
}

func (l labels) String() string { return "" }
func (l labels) Type() string   { return "label" }

// percentage is a share that is written as 1.5%, with or without the sign.
type percentage float64

func (p *percentage) Set(text string) error {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if inRange := percent > 0 && percent < 100; err != nil || !inRange {
		return errors.New("want a percentage above 0 and below 100, such as 1.5%")
	}
	*p = percentage(percent / 100)
	return nil
}

func (p *percentage) String() string { return fmt.Sprintf("%g%%", float64(*p)*100) }
func (p *percentage) Type() string   { return "percent" }
