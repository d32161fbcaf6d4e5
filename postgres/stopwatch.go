package postgres

import (
	"fmt"
	"time"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/results"
)

// A stopwatch times a backend's runs and counts their events. Its sample is the mean of one run.
type stopwatch struct {
	*backend
	trial  *trial
	set    *counters.Set
	before activity

	runs    int
	elapsed time.Duration
	counted counters.Reading
}

func (t *trial) newStopwatch(b *backend) (meter[experiment.Sample], error) {
	helpers, _, err := b.others()
	if err != nil {
		return nil, err
	}
	// Parallel workers are the postmaster's children, and inherit its events. Its older children don't.
	scopes := []counters.Scope{{PID: b.PID(), CPU: -1, Inherit: true}}
	for _, pid := range append(helpers, b.conn.PID()) {
		scopes = append(scopes, counters.Scope{PID: pid, CPU: -1})
	}
	w := &stopwatch{backend: b, trial: t}
	if w.before, err = readActivity(b.conn); err != nil {
		return nil, err
	}
	if w.set, err = counters.Open(t.Counted(), scopes...); err != nil {
		return nil, err
	}
	if err := w.set.Enable(); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *stopwatch) around(run func() error) error {
	before, err := w.set.Read()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := run(); err != nil {
		return err
	}
	w.runs, w.elapsed = w.runs+1, w.elapsed+time.Since(start)
	after, err := w.set.Read()
	if err == nil {
		w.counted = w.counted.Add(after.Sub(before))
	}
	return err
}

func (w *stopwatch) close() { w.set.Close() }

func (w *stopwatch) finish() (sample experiment.Sample, err error) {
	after, err := readActivity(w.conn)
	if err != nil {
		return sample, err
	}
	memory, err := cluster.SharedMemory(w.conn.PID())
	if err != nil {
		return sample, err
	}
	done, runs := after.since(w.before), float64(w.runs)
	sample = experiment.Sample{
		Elapsed: w.elapsed / time.Duration(w.runs), Tuples: done.tuples / int64(w.runs), Counts: w.counted.Counts(), Pages: memory.Pages,
		Figures: map[string]experiment.Figure{
			"buffer-reads": {Source: results.Kernel, Value: float64(done.reads) / runs, Note: "pages read into shared buffers, as the server counts them"},
			"page-size":    {Source: results.Kernel, Unit: "B", Value: float64(memory.PageSize), Note: "of the shared buffers"},
		},
		Warnings: w.binding.Warnings(memory.Pages),
	}
	for i := range sample.Counts {
		sample.Counts[i].Value /= runs
	}
	if misplaced := w.binding.Check(memory.Pages); misplaced != nil {
		sample.Error = "shared buffers: " + misplaced.Error()
	}
	for _, warning := range done.surprises(w.trial.cache, w.buffers.size) {
		w.trial.session.Warn(fmt.Sprintf("query %s: %s %s", w.trial.queries[w.query].name, w.arm.name, warning))
	}
	return sample, nil
}
