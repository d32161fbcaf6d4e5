package postgres

import (
	"time"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/results"
)

// A stopwatch is the meter that times runs and counts their events.
type stopwatch struct {
	events  []events.Event
	backend *backend
	set     *counters.Set

	runs          int
	elapsed       time.Duration
	counted       counters.Reading
	tuples, reads int64
	// buffers is the mapping of shared buffers in the latest backend.
	// The server's other processes map the same pages, so theirs are not added.
	buffers mem.Mapping
	// failure says why the runs give no result.
	failure string
}

func (w *stopwatch) attach(b *backend) error {
	w.backend = b
	ioWorkers, _, err := b.otherProcesses()
	if err != nil {
		return err
	}
	// Parallel workers are the postmaster's children, and inherit its events. Its older children don't.
	scopes := []counters.Scope{{PID: b.PID(), CPU: -1, Inherit: true}}
	for _, pid := range append(ioWorkers, b.conn.PID()) {
		scopes = append(scopes, counters.Scope{PID: pid, CPU: -1})
	}
	if w.set, err = counters.Open(w.events, scopes...); err != nil {
		return err
	}
	return w.set.Enable()
}

func (w *stopwatch) measure(run func() error) error {
	before, err := w.set.Read()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := run(); err != nil {
		return err
	}
	w.elapsed += time.Since(start)
	w.runs++
	after, err := w.set.Read()
	if err == nil {
		w.counted = w.counted.Add(after.Sub(before))
	}
	return err
}

func (w *stopwatch) detach() (err error) {
	b := w.backend
	w.tuples += b.timed.tuples()
	w.reads += b.timed.reads
	if w.buffers, err = cluster.SharedMemory(b.conn.PID()); err != nil {
		return err
	}
	if misplaced := b.binding.Check(w.buffers.Pages); misplaced != nil {
		w.failure = "shared buffers: " + misplaced.Error()
	} else if b.cacheError != "" {
		w.failure = b.cacheError
	}
	return nil
}

func (w *stopwatch) close() {
	if w.set != nil {
		w.set.Close()
	}
}

// sample returns the mean of one run.
func (w *stopwatch) sample() experiment.Sample {
	counts := w.counted.Counts()
	for i := range counts {
		counts[i].Value /= float64(w.runs)
	}
	return experiment.Sample{
		Elapsed: w.elapsed / time.Duration(w.runs),
		Tuples:  w.tuples / int64(w.runs),
		Counts:  counts,
		Figures: map[string]experiment.Figure{
			"buffer-reads": {
				Source: results.Kernel, Value: float64(w.reads) / float64(w.runs),
				Note: "pages read into shared buffers, as the server counts them",
			},
			"page-size": pageSizeFigure(w.buffers),
		},
		Pages:    w.buffers.Pages,
		Error:    w.failure,
		Warnings: w.backend.binding.Warnings(w.buffers.Pages),
	}
}

func pageSizeFigure(buffers mem.Mapping) experiment.Figure {
	const note = "of the shared buffers"
	return experiment.Figure{Source: results.Kernel, Unit: "B", Value: float64(buffers.PageSize), Note: note}
}
