package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
)

// A recorder profiles a backend's runs.
type recorder struct {
	*backend
	ctx        context.Context
	recording  *agent.Recording
	bystanders []int
	runs       int
}

func (t *trial) newRecorder(ctx context.Context, b *backend) (meter[*profile.Profile], error) {
	_, bystanders, err := b.others()
	if err != nil {
		return nil, err
	}
	// Parallel workers are the postmaster's children, not the backend's.
	recording, err := agent.Record(ctx, agent.Process(b.PID()), agent.RecordOptions{Events: t.Events, Paused: true, Comments: []string{
		"arm: " + b.arm.name, "server: " + b.arm.build.version, "query: " + t.queries[b.query].name,
		"cache: " + string(t.cache), "placement: " + string(b.binding.Placement),
	}})
	return &recorder{backend: b, ctx: ctx, recording: recording, bystanders: bystanders}, err
}

func (r *recorder) around(run func() error) error {
	if err := r.recording.Enable(); err != nil {
		return err
	}
	r.runs++
	return errors.Join(run(), r.recording.Disable())
}

func (r *recorder) finish() (*profile.Profile, error) {
	p, _, err := r.recording.Stop(r.ctx)
	if err != nil {
		return nil, err
	}
	p.Sample = slices.DeleteFunc(p.Sample, func(s *profile.Sample) bool {
		return slices.ContainsFunc(s.NumLabel["pid"], func(pid int64) bool { return slices.Contains(r.bystanders, int(pid)) })
	})
	p.Comments = append(p.Comments, fmt.Sprintf("runs of the query in a round: %d", r.runs))
	return p, nil
}

func (r *recorder) close() { _, _, _ = r.recording.Stop(r.ctx) } // Stopping twice does nothing.
