package agent

import (
	"context"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent/internal/stacks"
)

type result struct {
	profile *profile.Profile
	outcome Outcome
}

// conclude turns what a stopped recording has collected into a profile that describes itself.
func (r *Recording) conclude(ctx context.Context, outcome Outcome) (result, error) {
	c := r.collector
	measured := len(c.samplers)
	var unavailable []int
	for _, s := range c.samplers {
		tally, err := s.settle()
		if err != nil {
			return result{}, err
		}
		if tally.count.Unavailable != "" {
			unavailable = append(unavailable, s.column)
		}
		outcome.Summary = append(outcome.Summary, tally.summary())
		r.comments = append(r.comments, s.event.Name+" is "+s.event.Encoding())
		r.warnings = append(r.warnings, tally.warnings()...)
	}
	if r.calls != nil {
		measured++
		summary, warnings, err := r.calls.settle()
		if err != nil {
			return result{}, err
		}
		outcome.Summary, r.warnings = append(outcome.Summary, summary), append(r.warnings, warnings...)
	}

	p, unnamed := c.table.Profile(ctx, r.program)
	if len(p.SampleType) > measured {
		stacks.Graft(p, measured)
	}
	stacks.DropColumns(p, unavailable)
	outcome.Warnings = slices.Concat(outcome.Warnings, r.warnings, c.warnings(), unnamed)
	outcome.Summary = append(outcome.Summary, r.omitted...)
	if command, ok := r.target.(*command); ok {
		outcome.Summary = append(outcome.Summary, command.describePlacement(outcome.Pages))
	}
	r.describe(p, outcome)
	return result{p, outcome}, nil
}

func (r *Recording) describe(p *profile.Profile, outcome Outcome) {
	p.TimeNanos, p.DurationNanos = r.started.UnixNano(), int64(outcome.Elapsed)
	p.DefaultSampleType = p.SampleType[0].Type
	p.PeriodType = new(*p.SampleType[0])
	for _, s := range r.collector.samplers {
		if s.event.Name == p.PeriodType.Type {
			p.Period = s.meanPeriod()
		}
	}

	p.Comments = slices.Concat(r.comments, outcome.Summary)
	for _, warning := range outcome.Warnings {
		p.Comments = append(p.Comments, "warning: "+warning)
	}
}
