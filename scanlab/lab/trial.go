package lab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A trialRun is a trial under way: the parent's side of its rounds.
type trialRun struct {
	trial
	// index is the trial's place among its study's.
	index int
	plan  workload.Plan
	// chosen has the indexes of the arms that the user wants, baselines first.
	chosen []int
	// answer is the first that any arm gave. It is set only if the plan has no answer to check against.
	answer string
	// lastTimes has each chosen arm's time in the latest round.
	lastTimes []time.Duration
}

// choose returns the indexes of the arms that variants names, in its order, or else of the usual ones.
func (t trial) choose(variants []string) (chosen []int) {
	rank := func(i int) int { return slices.Index(variants, t.arms[i].Name) }
	for i, a := range t.arms {
		if rank(i) >= 0 || len(variants) == 0 && !a.onRequest {
			chosen = append(chosen, i)
		}
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return rank(a) - rank(b) })
	return chosen
}

// check fails if the ith chosen arm gave a wrong answer. An arm that gives none passes.
// The right answer is slow to work out, so the parent does that once for all its workers.
func (t *trialRun) check(i int, got string) error {
	if got == "" {
		return nil
	}
	var want string
	if t.plan.Answer != nil {
		want = t.plan.Answer(t.chosen[i])
	} else {
		t.answer = cmp.Or(t.answer, got)
		want = t.answer
	}
	if got != want {
		return fmt.Errorf("the answer of %s is\n%s\nbut should be\n%s", t.arms[t.chosen[i]].Name, got, want)
	}
	return nil
}

// experimentTrial returns the trial as package experiment runs it.
func (r *studyRun) experimentTrial(t *trialRun, withProfiles bool) experiment.Trial {
	declared := experiment.Trial{Bytes: t.plan.Bytes}
	if t.plan.Unavailable != nil {
		declared.Unavailable = t.plan.Unavailable()
	}
	for _, i := range t.chosen {
		declared.Arms = append(declared.Arms, t.arms[i].Arm)
	}
	declared.Measure = func(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
		return r.measureRound(ctx, t, round)
	}
	if withProfiles {
		declared.Profile = func(ctx context.Context, round experiment.Round) ([]*profile.Profile, error) {
			return r.profileRound(ctx, t, round)
		}
	}
	return declared
}

func (r *studyRun) startWorker(ctx context.Context, t *trialRun, binding numa.Binding) (*workerClient, error) {
	a := assignment{
		Study: r.ID, Input: r.Input, Trial: t.index, Arms: t.chosen, Binding: binding, EventLists: r.EventLists,
		Resident: slices.Contains(r.Placements, numa.Remote) || slices.Contains(r.Placements, numa.Interleave),
	}
	return startWorker(ctx, a)
}

func (r *studyRun) measureRound(ctx context.Context, t *trialRun, round experiment.Round) ([]experiment.Sample, error) {
	worker, err := r.startWorker(ctx, t, round.Binding)
	if err != nil {
		return nil, err
	}
	defer worker.close()
	rep, err := worker.call(request{Step: stepMeasure})
	samples := make([]experiment.Sample, len(rep.Measurements))
	for i, m := range rep.Measurements {
		if err := t.check(i, m.Answer); err != nil {
			return nil, err
		}
		samples[i] = m.Sample
		t.lastTimes[i] = m.Elapsed
	}
	return samples, err
}
