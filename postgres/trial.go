package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/experiment"
)

const (
	// roundShare is about how long one arm spends on one query in a round.
	roundShare = 300 * time.Millisecond
	// MaxRuns bounds how often a round runs a query.
	MaxRuns = 100_000
)

// A trial is every query on every arm, with the data in one state.
type trial struct {
	*Comparison
	cache cache
	// runs says how often a round runs each query. The first round settles any that is 0.
	runs []int
	// buffers describes each arm's shared buffers, as they were last seen.
	buffers map[*arm]buffers
}

func (t *trial) declare() experiment.Trial {
	t.buffers = map[*arm]buffers{}
	declared := experiment.Trial{Measure: t.measure, Profile: t.profile}
	for _, q := range t.queries {
		for _, a := range t.arms {
			declared.Arms = append(declared.Arms, experiment.Arm{Name: a.name, Params: t.params(q)})
			declared.Bytes = max(declared.Bytes, t.memory(a))
		}
	}
	return declared
}

func (t *trial) params(q query) map[string]string {
	params := map[string]string{"query": q.name}
	if !slices.Equal(t.caches, []cache{hot}) {
		params["cache"] = string(t.cache)
	}
	return params
}

// memory is what an arm's server needs for itself.
func (t *trial) memory(a *arm) int64 {
	if t.cache == warm {
		return a.build.data.bytes + a.build.data.bufferBytes(warm)
	}
	return a.build.data.bufferBytes(t.cache)
}

// row returns the index of a backend's arm and query among those declared.
func (t *trial) row(b *backend) int { return b.query*len(t.arms) + slices.Index(t.arms, b.arm) }

func (t *trial) measure(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
	samples := make([]experiment.Sample, len(t.queries)*len(t.arms))
	outputs := make([]output, len(samples))
	err := t.eachQuery(ctx, round.Binding, func(backends []*backend) error {
		return alternate(t, backends, t.newStopwatch, func(b *backend, sample experiment.Sample) {
			samples[t.row(b)], outputs[t.row(b)] = sample, b.output
		})
	})
	if err != nil {
		return nil, err
	}
	for row, out := range outputs {
		if q, a := row/len(t.arms), row%len(t.arms); a > 0 {
			differences := out.differences(outputs[row-a], t.arms[a].name, t.arms[0].name)
			for _, difference := range differences {
				samples[row].Warnings = append(samples[row].Warnings, fmt.Sprintf("query %s: %s", t.queries[q].name, difference))
			}
		}
	}
	return samples, nil
}

func (t *trial) profile(ctx context.Context, round experiment.Round) ([]*profile.Profile, error) {
	profiles := make([]*profile.Profile, len(t.queries)*len(t.arms))
	return profiles, t.eachQuery(ctx, round.Binding, func(backends []*backend) error {
		record := func(b *backend) (meter[*profile.Profile], error) { return t.newRecorder(ctx, b) }
		return alternate(t, backends, record, func(b *backend, p *profile.Profile) { profiles[t.row(b)] = p })
	})
}

// A meter measures the runs of a query on one backend.
type meter[T any] interface {
	// around measures one run.
	around(run func() error) error
	finish() (T, error)
	close()
}

// alternate runs one query on the backends in turn, in an order shuffled anew
// each time, so that noise which outlasts a run falls on all of them alike.
func alternate[T any](t *trial, backends []*backend, newMeter func(*backend) (meter[T], error), keep func(*backend, T)) error {
	meters := make([]meter[T], len(backends))
	for i, b := range backends {
		var err error
		if meters[i], err = newMeter(b); err != nil {
			return b.blame(err)
		}
		defer meters[i].close()
	}
	for range t.settleRuns(backends) {
		for _, i := range rand.Perm(len(backends)) {
			if err := t.runOnce(backends[i], meters[i].around); err != nil {
				return err
			}
		}
	}
	for i, b := range backends {
		result, err := meters[i].finish()
		if err != nil {
			return b.blame(err)
		}
		keep(b, result)
	}
	return nil
}

// settleRuns goes by the slowest warm-up of the first round.
func (t *trial) settleRuns(backends []*backend) int {
	runs := &t.runs[backends[0].query]
	if *runs == 0 {
		*runs = MaxRuns
		for _, b := range backends {
			*runs = min(*runs, 1+int(roundShare/b.warmUpTime))
		}
	}
	return *runs
}

func (t *trial) runOnce(b *backend, around func(run func() error) error) error {
	var err error
	if t.cache == cold {
		err = b.arm.cluster.Evict()
	}
	if err == nil {
		err = around(func() error { return b.conn.Run(t.queries[b.query].Script) })
	}
	return b.blame(err)
}
