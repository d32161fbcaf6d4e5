package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/results/profiles"
)

// A recorder is the meter that profiles runs.
type recorder struct {
	ctx       context.Context
	events    []events.Event
	recording *agent.Recording
	// background holds the PIDs of the server's processes that do no work for the query.
	background []int

	runs     int
	merged   *profile.Profile
	warnings []string
}

func (r *recorder) attach(b *backend) (err error) {
	if _, r.background, err = b.otherProcesses(); err != nil {
		return err
	}
	options := agent.RecordOptions{Events: r.events, Paused: true, Comments: []string{
		"arm: " + b.arm.name,
		"server: " + b.arm.build.version,
		"query: " + b.query.name,
		"cache: " + string(b.cache),
		"placement: " + string(b.binding.Placement),
	}}
	// The target is the postmaster, because parallel workers are its children and not the backend's.
	r.recording, err = agent.Record(r.ctx, agent.Process(b.PID()), options)
	return err
}

func (r *recorder) measure(run func() error) error {
	if err := r.recording.Enable(); err != nil {
		return err
	}
	r.runs++
	return errors.Join(run(), r.recording.Disable())
}

func (r *recorder) detach() error {
	p, outcome, err := r.recording.Stop(r.ctx)
	if err != nil {
		return err
	}
	if len(r.warnings) == 0 {
		r.warnings = profileWarnings(outcome)
	}
	isBackground := func(pid int64) bool { return slices.Contains(r.background, int(pid)) }
	p.Sample = slices.DeleteFunc(p.Sample, func(s *profile.Sample) bool {
		return slices.ContainsFunc(s.NumLabel["pid"], isBackground)
	})
	if r.merged != nil {
		p, err = profile.Merge([]*profile.Profile{r.merged, p})
	}
	r.merged = p
	return err
}

func (r *recorder) close() {
	if r.recording != nil {
		_, _, _ = r.recording.Stop(r.ctx) // Stopping twice does nothing.
	}
}

// profile returns the mean of one run.
func (r *recorder) profile() *profile.Profile {
	r.merged.Comments = append(r.merged.Comments,
		fmt.Sprintf("runs of the query in a round: %d", r.runs), "values are for one run")
	profiles.Scale(r.merged, 1/float64(r.runs))
	return r.merged
}

func profileWarnings(outcome agent.Outcome) (warnings []string) {
	for _, warning := range outcome.Warnings {
		warnings = append(warnings, "profiles: "+warning)
	}
	return warnings
}
