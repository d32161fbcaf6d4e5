package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/host"
)

// DefaultFrequency is the number of samples a second of each event, on each busy CPU.
const DefaultFrequency = 1000

// RecordOptions adjust [Record].
type RecordOptions struct {
	// Events each get a sample type, and one that the host cannot sample is an error. Without any,
	// the profile has cpu-clock and those of the default hardware events that work.
	Events []events.Event
	// Frequency replaces DefaultFrequency, and lifts the cap on the rate of all CPUs together.
	Frequency int
	// Count names functions whose calls are counted exactly, as FUNCTION or FILE:FUNCTION.
	Count []string
	// Paused leaves recording off until Enable is called.
	Paused bool
	// Comments are added to the profile's.
	Comments []string
}

// A Recording gathers the call stacks of a target. It must be stopped.
type Recording struct {
	session
	collector *collector
	calls     *callCounts // nil if no function is counted
	program   *spaces.Object
	started   time.Time
	comments  []string
	omitted   []string // a line on each default event that is not sampled
	warnings  []string
}

// Record starts to record a target. If it fails, or the context is done before it has started, a
// command has not run. The context has no effect afterwards.
func Record(ctx context.Context, target Target, options RecordOptions) (*Recording, error) {
	return unlessStuck(ctx, func() (*Recording, error) { return record(ctx, target, options) })
}

func record(ctx context.Context, target Target, options RecordOptions) (*Recording, error) {
	if options.Frequency < 0 {
		return nil, fmt.Errorf("the frequency %d is negative", options.Frequency)
	}
	if err := host.CheckBPF(); err != nil {
		return nil, err
	}
	collector, err := newCollector(options.Frequency == 0)
	if err != nil {
		return nil, err
	}
	r := &Recording{collector: collector}
	if err = r.prepare(target, options); err == nil {
		err = r.start(ctx, target, r, options.Paused)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	collector.ring.Seal()
	r.started = time.Now()
	return r, nil
}

func (r *Recording) prepare(target Target, options RecordOptions) error {
	evs, omitted, err := chooseEvents(options.Events)
	if err != nil {
		return err
	}
	info := host.Describe()
	r.omitted, r.comments = omitted, slices.Concat([]string{
		"target: " + target.String(),
		fmt.Sprintf("host: %s, %s, Linux %s, %s, %s", info.CPU, info.Arch, info.Kernel,
			english.Plural(info.CPUs, "CPU", "CPUs"), english.Plural(info.Nodes, "node", "nodes")),
	}, options.Comments)
	if len(options.Count) > 0 {
		r.calls = &callCounts{names: options.Count, collector: r.collector}
	}
	frequency, warning := chooseFrequency(options.Frequency)
	if warning != "" {
		r.warnings = append(r.warnings, warning)
	}
	return r.collector.start(evs, frequency)
}

func (r *Recording) attach(ctx context.Context, scopes []counters.Scope) error {
	// Mappings first, so that no sample comes from code that has not been seen.
	if err := r.collector.spaces.Watch(scopes); err != nil {
		return err
	}
	for _, s := range r.collector.samplers {
		if err := s.attach(scopes); err != nil {
			return fmt.Errorf("cannot sample %s: %w", s.event.Name, err)
		}
	}

	// Whole CPUs run too many processes to read them all: there, each waits for its first sample.
	if scopes[0].PID > 0 {
		for i, pid := range r.target.processes() {
			if space := r.collector.keep(pid); i == 0 && len(space) > 0 {
				r.program = space[0].Object
			}
		}
	}
	if r.calls != nil {
		return r.calls.attach(ctx, r.target, scopes)
	}
	return nil
}

func (r *Recording) setEnabled(enabled bool) error {
	var errs []error
	for _, s := range r.collector.samplers {
		for _, set := range s.sets {
			errs = append(errs, setEnabled(set, enabled))
		}
	}
	if r.calls != nil {
		errs = append(errs, r.calls.counter.SetEnabled(enabled))
	}
	return errors.Join(errs...)
}

// A ValueType names a sample type and its unit, such as "count".
type ValueType struct{ Name, Unit string }

// A Sample is a call stack that a process has taken of itself, with a value for each ValueType.
type Sample struct {
	// PCs is leaf first. All but the first are return addresses.
	PCs    []uint64
	Values []int64
}

// Add puts a process's own samples into the profile, under new sample types. The process must have
// been in the target from the start, and may have ended. A stack that stops short of the entry
// point is continued with the callers that its outermost function has in the sampled stacks.
func (r *Recording) Add(pid int, types []ValueType, samples []Sample) error {
	for _, sample := range samples {
		if len(sample.PCs) == 0 || len(sample.Values) != len(types) {
			return fmt.Errorf("a sample has %d frames and %d values, for %d types", len(sample.PCs), len(sample.Values), len(types))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return errStopped
	}
	r.collector.add(pid, types, samples)
	return nil
}

// Stop ends the recording and returns its profile.
//
// Source lines and inlined calls can take seconds to read from large programs. If the context is
// done, the profile is finished without the rest of them, and has a warning.
func (r *Recording) Stop(ctx context.Context) (*profile.Profile, Outcome, error) {
	disableErr := r.Disable()
	if errors.Is(disableErr, errStopped) {
		return nil, Outcome{}, disableErr
	}
	// The last samples are read before a command is ended, while its pages can still be found.
	_, stuck := unlessStuck(ctx, func() (any, error) {
		r.collector.finish()
		return nil, nil
	})
	outcome, stopErr := r.stop()
	if stuck != nil || errors.Is(stopErr, errStopped) {
		return nil, outcome, errors.Join(stuck, stopErr)
	}
	whole, err := unlessStuck(ctx, func() (result, error) {
		defer r.close()
		if err := errors.Join(disableErr, r.collector.err, stopErr); err != nil {
			return result{}, err
		}
		return r.conclude(ctx, outcome)
	})
	if err != nil {
		return nil, outcome, err
	}
	return whole.profile, whole.outcome, nil
}

func (r *Recording) close() {
	r.collector.close()
	if r.calls != nil {
		r.calls.close()
	}
}
