package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// A replayHistory is what an arm's first replay showed.
type replayHistory struct {
	// first and last are the records that every later replay must start and end with.
	first, last cluster.LSN
	buffers     buffers
	// failure says why the arm has no result, under any placement.
	failure string
	// profileWarned is true once a recording's warnings have been passed on.
	profileWarned bool
}

const readFromDisk = "should find the data and the WAL in the page cache, but the kernel keeps dropping them; " +
	"use less of them, or free some memory"

func (w *recoveryWorkload) measure(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
	samples := make([]experiment.Sample, len(w.arms))
	for _, i := range round.Order {
		// Some hosts reclaim idle pages now and then, even with memory to spare.
		const attempts = 3
		for range attempts {
			var err error
			if samples[i], err = w.count(ctx, w.arms[i], round.Binding); err != nil {
				return nil, w.arms[i].wrap(err)
			}
			if samples[i].Error != readFromDisk {
				break
			}
		}
	}
	return samples, nil
}

func (w *recoveryWorkload) profile(ctx context.Context, round experiment.Round) ([]*profile.Profile, error) {
	recorded := make([]*profile.Profile, len(w.arms))
	for _, i := range round.Order {
		var err error
		if recorded[i], err = w.record(ctx, w.arms[i], round.Binding); err != nil {
			return nil, w.arms[i].wrap(err)
		}
	}
	return recorded, nil
}

// count makes a timed run.
func (w *recoveryWorkload) count(ctx context.Context, a *arm, binding numa.Binding) (experiment.Sample, error) {
	var sample experiment.Sample
	var counting *agent.Counting
	redo, err := w.replay(ctx, a, binding, func(pid int) (_ cluster.Meter, err error) {
		counting, err = agent.Count(ctx, agent.Process(pid), w.Counted(), agent.CountOptions{Paused: true})
		return counting, err
	})
	if counting != nil {
		counts, _, stopErr := counting.Stop()
		sample.Counts, err = counts, cmp.Or(err, stopErr)
	}
	if err != nil {
		return sample, err
	}
	pages := redo.Buffers.Pages
	sample.Elapsed, sample.Pages, sample.Warnings = redo.Elapsed, pages, binding.Warnings(pages)
	sample.Figures = map[string]experiment.Figure{
		"wal-bytes": {Source: results.Kernel, Unit: "B", Value: float64(w.logs[a.data].Bytes())},
		"page-size": pageSizeFigure(redo.Buffers),
	}
	sample.Error = w.replays[a].failure
	if misplaced := binding.Check(pages); misplaced != nil {
		sample.Error = cmp.Or(sample.Error, "shared buffers: "+misplaced.Error())
	}
	// The file system reads a little of its own data in any case.
	if allowed := 4<<20 + (a.data.bytes+w.logs[a.data].Bytes())/50; redo.DiskBytes > allowed {
		sample.Error = cmp.Or(sample.Error, readFromDisk)
	}
	// The clock also runs while the startup process, and then this one, is woken.
	if redo.Elapsed < 20*time.Millisecond {
		w.session.Warn("a replay took under 20 ms, so starting and stopping it is a part of its time; write more WAL")
	}
	return sample, nil
}

// record makes a profiled run.
func (w *recoveryWorkload) record(ctx context.Context, a *arm, binding numa.Binding) (*profile.Profile, error) {
	options := agent.RecordOptions{Events: w.Events, Paused: true, Comments: []string{
		"arm: " + a.name,
		"server: " + a.build.version,
		"recovery: " + w.name,
		"placement: " + string(binding.Placement),
		"values are for one run",
	}}
	var recording *agent.Recording
	_, replayErr := w.replay(ctx, a, binding, func(pid int) (_ cluster.Meter, err error) {
		recording, err = agent.Record(ctx, agent.Process(pid), options)
		return recording, err
	})
	if recording == nil {
		return nil, replayErr
	}
	p, outcome, err := recording.Stop(ctx)
	if err = cmp.Or(replayErr, err); err != nil {
		return nil, err
	}
	if h := w.replays[a]; !h.profileWarned {
		w.session.Warn(profileWarnings(outcome)...)
		h.profileWarned = len(outcome.Warnings) > 0
	}
	return p, nil
}

// replay has an arm's cluster recover, checks the outcome, and restores the cluster.
func (w *recoveryWorkload) replay(
	ctx context.Context, a *arm, binding numa.Binding, attach func(pid int) (cluster.Meter, error),
) (redo cluster.Redo, err error) {
	// Pages that stayed in the page cache would stay on the node of an earlier placement.
	if err := a.cluster.Evict(); err != nil {
		return redo, err
	}
	if err := a.cluster.PreloadWithWAL(ctx, binding); err != nil {
		return redo, err
	}
	config := cluster.Config{
		Binding:  binding,
		Defaults: slices.Concat(a.data.defaults(experiment.Hot), noCheckpoints),
		Settings: a.settings().forServer(),
	}
	s := &server{arm: a, binding: binding, discard: true}
	if s.Server, redo, err = a.cluster.Replay(ctx, config, attach); err != nil {
		return redo, err
	}
	err = w.checkReplay(s, redo)
	return redo, errors.Join(err, s.stop(ctx))
}

// checkReplay gives the arm a failure, unless it replayed the same records as always and ended with the right rows.
func (w *recoveryWorkload) checkReplay(s *server, redo cluster.Redo) error {
	a, log := s.arm, w.logs[s.arm.data]
	if w.replays[a] == nil {
		err := withConn(s.Server, func(conn *cluster.Conn) error {
			if err := s.inspectBuffers(conn); err != nil {
				return err
			}
			return a.settings().checkInForce(conn, w.settingsReadBySQL)
		})
		if err != nil {
			return err
		}
		w.replays[a] = &replayHistory{first: redo.First, last: redo.Last, buffers: s.buffers}
	}
	recovered, err := readLoggedTables(s.Server)
	if err != nil {
		return err
	}
	h := w.replays[a]
	switch table := firstDifference(log.after, recovered); {
	case h.failure != "":
	case redo.First > log.Start || redo.Last < log.End:
		h.failure = fmt.Sprintf("replayed from %v to %v, but the WAL goes from %v to %v",
			redo.First, redo.Last, log.Start, log.End)
	case redo.First != h.first || redo.Last != h.last:
		h.failure = fmt.Sprintf("replayed from %v to %v in one run, and from %v to %v in another",
			h.first, h.last, redo.First, redo.Last)
	case table != "":
		h.failure = "after replay, table " + table + " does not have the rows that the SQL left; " +
			"either replay is faulty, or the changes were not logged, as under wal_level=minimal"
	}
	return nil
}
