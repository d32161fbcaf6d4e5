package lab

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// WorkerCommand is the hidden command under which cacheprof must call Serve.
const WorkerCommand = "lab-worker"

// A request asks a worker for one step. The first is always build.
type request struct {
	Step step
	// Build comes with stepBuild.
	Build *assignment
}

type step int

const (
	stepBuild     step = iota // build the workload under the placement
	stepMeasure               // time one round of all arms
	stepWarmUp                // before a profiled round
	stepRunNamed              // run one round of all arms, for the agent to record
	stepTimeLoads             // time the loads of each arm
	stepRunFirst              // run the first arm alone, for the agent to count its calls
)

// An assignment is all that a fresh process needs to run a trial.
type assignment struct {
	// The worker is the same program as its parent, so it gets the same trials from the same Study and Input.
	Study string
	Input Input
	// Trial is an index into those.
	Trial int
	// Arms are indexes into the recipe's.
	Arms    []int
	Binding numa.Binding
	// EventLists are for events.Parse.
	EventLists []string
	// Resident asks for the time that the work would take from the cache.
	Resident bool
}

type reply struct {
	Error        string
	Measurements []measurement
	LoadStacks   [][]workload.LoadStack // by arm
	Outcome      workload.Outcome
}

// A worker is the child process in which a workload lives.
type worker struct {
	assignment
	round
	memory *mem.Region // freed by the end of the process
}

// Serve makes this process a worker, until its requests end.
func Serve(requests io.Reader, replies io.Writer) error {
	// A garbage collection would be charged to whichever arm was running.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)

	// The work runs in another goroutine, so that this one keeps reading, and exits at once if the parent dies.
	queue := make(chan request)
	defer close(queue)
	go func() {
		var w worker
		encoder := gob.NewEncoder(replies)
		for req := range queue {
			var rep reply
			if err := w.handle(req, &rep); err != nil {
				rep = reply{Error: workload.Scratch(w.Input.Scratch).ExplainFull(err).Error()}
			}
			if err := encoder.Encode(rep); err != nil {
				return // The parent has gone.
			}
		}
	}()
	for decoder := gob.NewDecoder(requests); ; {
		var req request
		if err := decoder.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		queue <- req
	}
}

func (w *worker) handle(req request, rep *reply) (err error) {
	switch req.Step {
	case stepBuild:
		err = w.build(*req.Build)
	case stepMeasure:
		rep.Measurements, err = w.measureAndLocate()
	case stepWarmUp:
		err = w.warmUp()
	case stepRunNamed:
		rep.Measurements, err = w.runNamed()
	case stepTimeLoads:
		rep.LoadStacks, err = w.loadStacks()
	case stepRunFirst:
		rep.Outcome, err = w.runFirst()
	}
	return err
}

func (w *worker) build(a assignment) error {
	w.assignment = a
	// Only this thread is pinned, which keeps Go's own off the measured CPU.
	if err := a.Binding.PinThread(); err != nil {
		return err
	}
	found, err := findStudies(a.Study)
	if err != nil {
		return err
	}
	plan, err := found[0].trials(a.Input)[a.Trial].recipe.Plan()
	if err != nil {
		return err
	}
	if w.memory, err = mem.Alloc(a.Binding, plan.Bytes); err != nil {
		return err
	}
	if w.Workload, err = plan.Build(w.memory.Bytes); err != nil {
		return err
	}
	w.arms = a.Arms
	w.schedule = newSchedule(len(w.arms), w.Slices, rand.New(rand.NewPCG(rand.Uint64(), 0)))
	return nil
}

// measureAndLocate runs the round, and then asks the kernel where the memory really was.
func (w *worker) measureAndLocate() ([]measurement, error) {
	named, err := events.Parse(w.EventLists...)
	if err != nil {
		return nil, err
	}
	measurements, err := w.measure(experiment.Plan{Events: named}.Counted(), w.Resident)
	if err != nil {
		return nil, err
	}
	pages, err := w.memory.Pages()
	if err != nil {
		return nil, fmt.Errorf("finding the workload's pages: %w", err)
	}
	misplaced, warnings := w.Binding.Check(pages), w.Binding.Warnings(pages)
	for i := range measurements {
		m := &measurements[i]
		m.Pages, m.Warnings = pages, warnings
		if misplaced != nil {
			m.Error = misplaced.Error()
		}
	}
	return measurements, nil
}
