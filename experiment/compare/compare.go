// Package compare makes a user's commands the arms of an experiment.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// Options describes a comparison. Any command or name may hold {PARAMETER}.
type Options struct {
	experiment.Plan
	Commands []string
	// Names stand in for the first commands in the results.
	Names []string
	// Setup runs before the commands and Cleanup after them, and both run again
	// whenever a parameter changes the text of either.
	Setup, Cleanup string
	// Prepare runs before each run of a command: one for all, or one for each.
	Prepare    []string
	Parameters []Parameter
	// Warmup is the number of unmeasured runs of each command under each placement.
	Warmup int
	// Shell runs the commands. "none" splits the measured ones into words instead.
	Shell         string
	IgnoreFailure bool
}

// A Comparison is ready to run.
type Comparison struct {
	Options
	trials []experiment.Trial
	// inForce is the last set-up that ran, and its clean-up.
	inForce stage
}

type stage struct{ setup, cleanup string }

// An arm is a command with its parameters filled in.
type arm struct{ command, prepare string }

// New checks the options. Its errors are mistakes in the command line.
func New(o Options) (*Comparison, error) {
	if len(o.Names) > len(o.Commands) {
		return nil, fmt.Errorf("there are %d names for %d commands; give -n at most once for each", len(o.Names), len(o.Commands))
	}
	if len(o.Prepare) > 1 && len(o.Prepare) != len(o.Commands) {
		return nil, fmt.Errorf("there are %d prepare commands for %d commands; give one for all, or one for each", len(o.Prepare), len(o.Commands))
	}
	settings, err := combinations(o.Parameters)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Options: o}
	for _, params := range settings {
		trial, err := c.trial(params)
		if err != nil {
			return nil, err
		}
		c.trials = append(c.trials, trial)
	}
	return c, nil
}

// Run measures the commands into the session.
func (c *Comparison) Run(ctx context.Context, session *experiment.Session) error {
	study := results.Study{ID: "compare", Title: "Commands run in turn, round after round"}
	for i, name := range c.Names {
		study.Notes = append(study.Notes, name+": "+c.Commands[i])
	}
	for _, parameter := range c.Parameters {
		study.Charts = append(study.Charts, results.Chart{Kind: results.Line, X: parameter.Name})
	}
	if len(study.Charts) > 0 && len(c.Commands) > 1 {
		study.Charts = append(study.Charts, results.Chart{Kind: results.Intervals})
	}
	err := session.Measure(ctx, experiment.Experiment{Study: study, Trials: c.trials, Plan: c.Plan})
	// The clean-up runs after an interrupt too.
	return errors.Join(err, c.enter(context.WithoutCancel(ctx), stage{}))
}

func (c *Comparison) trial(params map[string]string) (experiment.Trial, error) {
	var trial experiment.Trial
	var arms []arm
	for i, command := range c.Commands {
		name := command
		if i < len(c.Names) {
			name = expand(c.Names[i], params)
		}
		// A command compared with itself shows how noisy the host is.
		isTaken := func(a experiment.Arm) bool { return a.Name == name }
		for n, stem := 2, name; slices.ContainsFunc(trial.Arms, isTaken); n++ {
			name = fmt.Sprintf("%s (%d)", stem, n)
		}
		a := arm{command: expand(command, params)}
		if len(c.Prepare) > 0 {
			a.prepare = expand(c.Prepare[i%len(c.Prepare)], params)
		}
		if _, err := c.words(a.command); err != nil {
			return trial, err
		}
		arms = append(arms, a)
		trial.Arms = append(trial.Arms, experiment.Arm{Name: name, Params: params})
	}

	st := stage{expand(c.Setup, params), expand(c.Cleanup, params)}
	trial.Measure = func(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
		if round.Number == 0 {
			for range c.Warmup {
				if _, err := eachArm(ctx, c, st, arms, round, c.measure); err != nil {
					return nil, err
				}
			}
		}
		return eachArm(ctx, c, st, arms, round, c.measure)
	}
	if c.ProfileEveryRound {
		trial.Profile = func(ctx context.Context, round experiment.Round) ([]*profile.Profile, error) {
			return eachArm(ctx, c, st, arms, round, c.record)
		}
	}
	return trial, nil
}

// eachArm prepares and runs every arm once, in the round's order.
func eachArm[T any](ctx context.Context, c *Comparison, st stage, arms []arm, round experiment.Round,
	run func(context.Context, string, numa.Binding) (T, error),
) ([]T, error) {
	if err := c.enter(ctx, st); err != nil {
		return nil, err
	}
	outputs := make([]T, len(arms))
	for _, i := range round.Order {
		// Under the placement, so that what it reads into the page cache lands there too.
		err := c.runHook(ctx, "prepare", arms[i].prepare, round.Binding.Start)
		if err == nil {
			outputs[i], err = run(ctx, arms[i].command, round.Binding)
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// enter cleans up after the stage in force, if it is another, and sets up this one.
func (c *Comparison) enter(ctx context.Context, next stage) error {
	previous := c.inForce
	if previous == next {
		return nil
	}
	c.inForce = stage{}
	if err := c.runHook(ctx, "clean-up", previous.cleanup, (*exec.Cmd).Start); err != nil {
		return err
	}
	c.inForce = next
	return c.runHook(ctx, "set-up", next.setup, (*exec.Cmd).Start)
}

func (c *Comparison) measure(ctx context.Context, command string, binding numa.Binding) (sample experiment.Sample, err error) {
	err = c.run(ctx, command, func(cmd *exec.Cmd) (int, error) {
		counting, err := agent.Count(ctx, agent.Command(cmd, binding), c.Counted(), agent.CountOptions{})
		if err != nil {
			return 0, err
		}
		counting.Wait(ctx)
		counts, outcome, err := counting.Stop()
		sample = experiment.Sample{Elapsed: outcome.Elapsed, Counts: counts, Pages: outcome.Pages, Warnings: outcome.Warnings}
		return outcome.Status, err
	})
	return sample, err
}

func (c *Comparison) record(ctx context.Context, command string, binding numa.Binding) (p *profile.Profile, err error) {
	err = c.run(ctx, command, func(cmd *exec.Cmd) (int, error) {
		recording, err := agent.Record(ctx, agent.Command(cmd, binding), agent.RecordOptions{Events: c.Events})
		if err != nil {
			return 0, err
		}
		recording.Wait(ctx)
		var outcome agent.Outcome
		p, outcome, err = recording.Stop(ctx)
		return outcome.Status, err
	})
	return p, err
}
