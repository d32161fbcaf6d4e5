package compare

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// A trial is the commands at one setting of the parameters.
type trial struct {
	*Comparison
	needs fixture
	arms  []*arm
}

// An arm is a command with its parameters filled in, and what its runs have shown so far.
type arm struct {
	command, prepare string
	name, shown      string // its name and its command, without passwords

	// These come from the untimed runs.
	pages  map[numa.Placement]numa.Pages
	files  map[string]int64 // as in descendants.Footprint
	chatty bool             // it writes too much on standard error for that to be kept in a timed run

	firstEnding *ending         // of its timed runs
	warned      map[string]bool // the warnings of its recordings, without their figures
}

func newArm(name, command string) *arm {
	return &arm{
		name: name, command: command,
		pages: map[numa.Placement]numa.Pages{}, files: map[string]int64{}, warned: map[string]bool{},
	}
}

// measure times each arm once.
func (t *trial) measure(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
	if round.Number == 0 {
		if err := t.warmUp(ctx, round); err != nil {
			return nil, err
		}
	}
	samples := make([]experiment.Sample, len(t.arms))
	endings := make([]ending, len(t.arms))
	err := t.eachArm(ctx, round, func(i int) (err error) {
		samples[i], endings[i], err = t.sample(ctx, t.arms[i], round.Binding)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, a := range t.arms {
		a.firstEnding = cmp.Or(a.firstEnding, &endings[i])
		if reason := whyNotComparable(endings, i, *a.firstEnding); reason != "" {
			samples[i].Error = reason
		} else if !endings[i].isClean() {
			samples[i].Warnings = append(samples[i].Warnings, fmt.Sprintf("%s %v", a.name, endings[i]))
		}
	}
	return samples, nil
}

// warmUp makes the untimed runs under a placement. The last of them shows where the memory goes.
func (t *trial) warmUp(ctx context.Context, round experiment.Round) error {
	runs := max(t.Warmup, 1)
	if isFirst := len(t.arms[0].pages) == 0; isFirst && hasSeveralNodes() {
		runs = max(runs, 2) // the first only finds the files to place
	}
	for range runs {
		err := t.eachArm(ctx, round, func(i int) error {
			if _, err := t.prepare(ctx, t.arms[i], round.Binding); err != nil {
				return err
			}
			return t.inspect(ctx, t.arms[i], round.Binding)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sample prepares and times one run. If that was suspended, as by Ctrl-Z, it starts again.
func (t *trial) sample(ctx context.Context, a *arm, binding numa.Binding) (experiment.Sample, ending, error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		misplacedBytes, err := t.prepare(ctx, a, binding)
		if err != nil {
			return experiment.Sample{}, ending{}, err
		}
		counts, r, err := t.time(ctx, a, binding)
		if err == nil && r.Suspended && attempt < attempts {
			continue
		}
		sample := experiment.Sample{Elapsed: r.Elapsed, Counts: counts, Pages: a.pages[binding.Placement]}
		switch misplaced := a.checkPlacement(binding, misplacedBytes); {
		case r.Suspended:
			sample.Error = fmt.Sprintf("a signal suspended it in %d runs out of %[1]d", attempts)
		case r.Elapsed == 0:
			sample.Error = "its shell ended before it started"
		case misplaced != nil:
			sample.Error = misplaced.Error()
		default:
			sample.Warnings = binding.Warnings(sample.Pages)
		}
		return sample, r.ending, err
	}
}

// profile records each arm once.
func (t *trial) profile(ctx context.Context, round experiment.Round) ([]*profile.Profile, error) {
	profiles := make([]*profile.Profile, len(t.arms))
	err := t.eachArm(ctx, round, func(i int) error {
		a := t.arms[i]
		if _, err := t.prepare(ctx, a, round.Binding); err != nil {
			return err
		}
		p, r, err := t.record(ctx, a, round.Binding)
		profiles[i] = p
		// Those about the placement come with the samples.
		t.warnOfRecording(a, r.Warnings, round.Binding.Warnings(r.Pages))
		return err
	})
	return profiles, err
}

var figure = regexp.MustCompile(`[0-9][0-9.,]*`)

// warnOfRecording passes on each kind of warning once for an arm, though its figures change by round.
func (t *trial) warnOfRecording(a *arm, warnings, except []string) {
	for _, warning := range warnings {
		kind := figure.ReplaceAllString(warning, "")
		if !a.warned[kind] && !slices.Contains(except, warning) {
			a.warned[kind] = true
			t.session.Warn(fmt.Sprintf("in a profile of %s: %s", a.name, warning))
		}
	}
}

// eachArm calls run with the index of each arm, in the round's order.
func (t *trial) eachArm(ctx context.Context, round experiment.Round, run func(i int) error) error {
	if err := t.useFixture(ctx, t.needs); err != nil {
		return err
	}
	for _, i := range round.Order {
		err := run(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// prepare runs an arm's hook, and then places its files. It returns the bytes that it could not place.
func (t *trial) prepare(ctx context.Context, a *arm, binding numa.Binding) (misplacedBytes int64, err error) {
	// Under the placement, so that the memory of a server that it starts lands there too.
	if err := t.runHook(ctx, "prepare", a.prepare, binding); err != nil {
		return 0, err
	}
	return a.placeFiles(binding), nil
}
