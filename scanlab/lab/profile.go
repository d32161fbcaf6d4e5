package lab

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A profiled round alternates the arms' slices as a timed one does, so that noise affects all of
// their profiles alike. It is one recording. The worker's thread takes the name of the arm that it
// is running, which the kernel gives to each sample, and the profile is then split by that name.

// workerName is the name of the worker's thread outside the slices.
const workerName = "cacheprof"

// armTag stands for the ith chosen arm in a thread's name, and in the sample types of its timed loads.
func armTag(i int) string { return "arm" + strconv.Itoa(i) + ":" }

// runNamed runs every arm on every slice, under the arm's tag as the thread's name.
func (r round) runNamed() ([]measurement, error) {
	measurements := make([]measurement, len(r.arms))
	var names [][]byte
	for i := range r.arms {
		names = append(names, []byte(armTag(i)+"\x00"))
	}
	outside := []byte(workerName + "\x00")
	jobs, err := r.passes(r.Start, len(r.arms), func(i int, j workload.Job, slice int) error {
		nameThread(names[i])
		defer nameThread(outside)
		return addTime(&measurements[i].Elapsed, func() error { return j.Run(slice) })
	})
	for i, j := range jobs {
		out, finishErr := j.Finish()
		measurements[i].Answer = out.Answer
		err = errors.Join(err, finishErr)
	}
	return measurements, err
}

func nameThread(name []byte) {
	// Only a bad address could make this fail.
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
}

// profileRound returns a profile of each chosen arm doing the work of one round.
func (r *studyRun) profileRound(ctx context.Context, t *trialRun, round experiment.Round) ([]*profile.Profile, error) {
	worker, err := r.startWorker(ctx, t, round.Binding)
	if err != nil {
		return nil, err
	}
	defer worker.close()
	if _, err := worker.call(request{Step: stepWarmUp}); err != nil {
		return nil, err
	}
	options := agent.RecordOptions{Events: r.Events, Frequency: profileFrequency(slices.Min(t.lastTimes)), Paused: true}
	recording, err := agent.Record(ctx, agent.Process(worker.cmd.Process.Pid), options)
	if err != nil {
		return nil, err
	}
	measurements, runErr := worker.record(recording)
	all, outcome, err := recording.Stop(ctx)
	if err := errors.Join(runErr, err); err != nil {
		return nil, err
	}
	r.warnOfProfile(outcome.Warnings)

	var profiles []*profile.Profile
	for i, m := range measurements {
		if err := t.check(i, m.Answer); err != nil {
			return nil, err
		}
		p := partOf(all, armTag(i))
		p.DurationNanos = m.Elapsed.Nanoseconds()
		p.Comments = slices.Insert(p.Comments, 0,
			"study: "+r.ID,
			"arm: "+t.arms[t.chosen[i]].Name,
			"placement: "+string(round.Binding.Placement),
			"the arms took turns in one recording, and the lines below describe all of it")
		profiles = append(profiles, p)
	}
	return profiles, nil
}

// record runs a round with the recording enabled. Then it runs each arm with timed loads, and adds those.
func (c *workerClient) record(recording *agent.Recording) ([]measurement, error) {
	if err := recording.Enable(); err != nil {
		return nil, err
	}
	ran, err := c.call(request{Step: stepRunNamed})
	if err := errors.Join(err, recording.Disable()); err != nil {
		return nil, err
	}
	timed, err := c.call(request{Step: stepTimeLoads})
	for i, stacks := range timed.LoadStacks {
		var samples []agent.Sample
		for _, stack := range stacks {
			samples = append(samples, agent.Sample{PCs: stack.PCs, Values: []int64{stack.Timed, stack.Slow}})
		}
		types := []agent.ValueType{
			{Name: armTag(i) + "timed-loads", Unit: "count"},
			{Name: armTag(i) + results.SlowLoads, Unit: "count"},
		}
		err = errors.Join(err, recording.Add(c.cmd.Process.Pid, types, samples))
	}
	return ran.Measurements, err
}

// partOf returns the samples and the timed loads that have the tag, without it.
func partOf(all *profile.Profile, tag string) *profile.Profile {
	p := all.Copy()
	var columns []int
	p.SampleType = nil
	for i, t := range all.SampleType {
		if name := strings.TrimPrefix(t.Type, tag); !anyTag.MatchString(name) {
			columns = append(columns, i)
			p.SampleType = append(p.SampleType, &profile.ValueType{Type: name, Unit: t.Unit})
		}
	}
	shareLost(p, tag)
	for _, sample := range p.Sample {
		sampledInArm := sample.HasLabel("comm", tag)
		values := make([]int64, len(columns))
		for i, column := range columns {
			if sampledInArm || strings.HasPrefix(all.SampleType[column].Type, tag) {
				values[i] = sample.Value[column]
			}
		}
		sample.Value = values
		if sampledInArm {
			sample.Label["comm"] = []string{workerName}
		}
	}
	return p.Compact() // which drops the samples whose values are all 0
}

// shareLost gives the tag to its share of what no sample describes. Without that, a profile that
// lost most of its samples would pass for a whole one.
func shareLost(p *profile.Profile, tag string) {
	isLost := func(sample *profile.Sample) bool {
		if len(sample.Location) != 1 || len(sample.Location[0].Line) != 1 {
			return false
		}
		return sample.Location[0].Line[0].Function.Name == "[lost]"
	}
	for _, lost := range p.Sample {
		if !isLost(lost) {
			continue
		}
		for i, value := range lost.Value {
			var tagged, all float64
			for _, sample := range p.Sample {
				if !isLost(sample) {
					all += float64(sample.Value[i])
					if sample.HasLabel("comm", tag) {
						tagged += float64(sample.Value[i])
					}
				}
			}
			lost.Value[i] = int64(float64(value) * tagged / max(all, 1))
		}
		lost.Label = map[string][]string{"comm": {tag}}
	}
}

var anyTag = regexp.MustCompile(`^arm\d+:`)

// warnOfProfile passes a recording's warnings on.
func (r *studyRun) warnOfProfile(warnings []string) {
	for _, warning := range warnings {
		r.session.Warn(r.ID + ": in a profile, " + warning)
	}
}

// profileFrequency returns the rate that gives a thousand samples of work that takes that long.
// Its upper limit keeps the interrupts from distorting a short arm.
func profileFrequency(work time.Duration) int {
	return int(min(max(1000/work.Seconds(), 100), 4000))
}
