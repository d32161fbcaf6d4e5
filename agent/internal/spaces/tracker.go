// Package spaces knows what code each process of a target had mapped at a given time, and holds
// those files open, so that they can be read after the process or the file's name has gone.
package spaces

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/proctree"
	"github.com/cacheprof/cacheprof/agent/internal/sideband"
	"github.com/cacheprof/cacheprof/probes/counters"
)

// A Tracker opens files as soon as they are mapped, but replays the changes only as far as the
// samples have come. Its methods must not be called concurrently.
type Tracker struct {
	stream  *sideband.Stream
	stopped chan struct{}

	mu      sync.Mutex // guards the stream's rings, files and fetched
	files   library
	fetched []change

	pending   []change // in order of time
	horizon   uint64   // pending has every change before this time
	processes map[int]*process
	lost      bool
}

type change struct {
	sideband.Change
	object *Object
}

type process struct {
	space   Space
	threads map[int]bool
	kept    bool // even after its end
	stale   bool // changes were lost since it was read
}

// NewTracker starts a tracker for a host with these CPUs online. It watches nothing yet.
func NewTracker(cpus []int) (*Tracker, error) {
	stream, err := sideband.Open(cpus)
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		stream:    stream,
		stopped:   make(chan struct{}),
		files:     newLibrary(),
		processes: map[int]*process{},
	}
	go t.follow()
	return t, nil
}

// follow races short processes for their files, so it runs at a high priority if it may.
func (t *Tracker) follow() {
	defer close(t.stopped)
	runtime.LockOSThread()                                      // the thread ends with the goroutine
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20) // it only narrows the race
	for t.stream.Wait() {
		t.mu.Lock()
		t.fetch()
		t.mu.Unlock()
	}
}

func (t *Tracker) fetch() {
	t.stream.Drain(func(c sideband.Change) {
		fetched := change{Change: c}
		if c.Kind == sideband.Map {
			fetched.object = t.files.object(c.PID, c.Mapping)
		}
		t.fetched = append(t.fetched, fetched)
	})
}

// Watch follows whatever runs in the scopes, in place of what was followed before.
func (t *Tracker) Watch(scopes []counters.Scope) error {
	return t.stream.Watch(scopes)
}

// Keep reads a process's mappings now, and remembers them after its end.
func (t *Tracker) Keep(pid int) Space {
	if p := t.processes[pid]; p != nil {
		p.stale = true // it was not watched all along
	}
	p := t.process(pid)
	p.kept = true
	return p.space
}

// Open returns the object of a file that may not be mapped yet.
func (t *Tracker) Open(path string) *Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files.open(path)
}

// Now returns the time on the clock of changes and samples.
func Now() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has this clock
	return uint64(now.Nano())
}

// Advance replays the changes up to a time.
func (t *Tracker) Advance(to uint64) {
	if to > t.horizon {
		t.horizon = Now()
		t.mu.Lock()
		t.fetch()
		t.pending = append(t.pending, t.fetched...)
		arrived := len(t.fetched) > 0
		t.fetched = t.fetched[:0]
		t.mu.Unlock()
		if arrived {
			slices.SortStableFunc(t.pending, func(a, b change) int { return cmp.Compare(a.Time, b.Time) })
		}
	}
	for len(t.pending) > 0 && t.pending[0].Time <= to {
		t.apply(t.pending[0])
		t.pending = t.pending[1:]
	}
}

func (t *Tracker) apply(c change) {
	switch c.Kind {
	case sideband.Map:
		p := t.process(c.PID)
		p.space = p.space.with(Mapping{c.Start, c.End, c.Offset, c.object})
	case sideband.Exec:
		old := t.processes[c.PID]
		t.processes[c.PID] = &process{threads: map[int]bool{c.PID: true}, kept: old != nil && old.kept}
	case sideband.Fork:
		parent := t.process(c.Parent)
		if c.PID == c.Parent {
			parent.threads[c.TID] = true
		} else {
			t.processes[c.PID] = &process{space: parent.space, threads: map[int]bool{c.TID: true}, stale: parent.stale}
		}
	case sideband.Exit:
		if p := t.processes[c.PID]; p != nil {
			delete(p.threads, c.TID)
			if len(p.threads) == 0 && !p.kept {
				delete(t.processes, c.PID)
			}
		}
	case sideband.Lost:
		t.lost = true
		for _, p := range t.processes {
			p.stale = true
		}
	}
}

// Space returns what a process has mapped, as of the last Advance.
func (t *Tracker) Space(pid int) Space {
	return t.process(pid).space
}

// Lost reports whether changes came faster than they could be read.
func (t *Tracker) Lost() bool {
	return t.lost
}

// process reads from /proc any process whose whole history it has not seen.
func (t *Tracker) process(pid int) *process {
	p := t.processes[pid]
	if p == nil {
		p = &process{threads: map[int]bool{}, stale: true}
		t.processes[pid] = p
	}
	if p.stale {
		p.stale = false
		for _, tid := range proctree.Threads(pid) {
			p.threads[tid] = true
		}
		for _, m := range t.readMappings(pid) {
			p.space = p.space.with(m)
		}
	}
	return p
}

func (t *Tracker) readMappings(pid int) []Mapping {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil // it has gone
	}
	listed, _ := proc.ProcMaps()

	var mappings []Mapping
	for _, m := range listed {
		if m.Perms.Execute {
			found := sideband.Mapping{
				Start: uint64(m.StartAddr), End: uint64(m.EndAddr), Offset: uint64(m.Offset),
				Device: m.Dev, Inode: m.Inode, Path: m.Pathname,
			}
			t.mu.Lock()
			mappings = append(mappings, Mapping{found.Start, found.End, found.Offset, t.files.object(pid, found)})
			t.mu.Unlock()
		}
	}
	return mappings
}

// Close stops following, and closes every object.
func (t *Tracker) Close() {
	t.stream.Interrupt()
	<-t.stopped
	t.stream.Close()
	t.files.close()
}
