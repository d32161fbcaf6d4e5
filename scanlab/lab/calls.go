package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// A callCount has the agent count a function's calls in the study's first arm.
// A probe costs microseconds a call, so the count is made in an untimed pass, over no more than rows.
type callCount struct {
	function string
	rows     func(Input) int
	sites    []callSite
	// publishedRows is the size at which the sites' published calls were counted.
	publishedRows int
}

// A callSite is a function of ours, and its counterpart in the published profile.
type callSite struct {
	function, counterpart string
	published             int64
}

// countCalls adds the table of calls by site to the study, which must be the session's last.
func (r *studyRun) countCalls(ctx context.Context, withAgent bool) error {
	in := r.Input
	in.Rows = r.calls.rows(in)
	first := r.trials(in)[0]
	binding, err := numa.Resolve(numa.Default, r.CPU)
	if err != nil {
		return err
	}
	worker, err := startWorker(ctx, assignment{Study: r.ID, Input: in, Arms: first.choose(in.Variants), Binding: binding})
	if err != nil {
		return err
	}
	defer worker.close()

	var recording *agent.Recording
	if withAgent {
		options := agent.RecordOptions{
			Count:    []string{r.calls.function},
			Comments: []string{"study: " + r.ID, "the probes slow this pass, so only its calls mean anything"},
		}
		if recording, err = agent.Record(ctx, agent.Process(worker.cmd.Process.Pid), options); err != nil {
			r.session.Warn(fmt.Sprintf("the agent could not count the calls of %s: %v", r.calls.function, err))
		}
	}
	ran, err := worker.call(request{Step: stepRunFirst})
	own := ran.Outcome.Calls
	var probed map[string]int64
	source := "by the engine's own count only"
	if recording != nil {
		p, outcome, stopErr := recording.Stop(ctx)
		if err := errors.Join(err, stopErr); err != nil {
			return err
		}
		r.warnOfProfile(outcome.Warnings)
		name := experiment.CallsProfileName(r.ID)
		probed = callsByCaller(p)
		source = "by --count (" + name + ")"
		err = safefile.Write(filepath.Join(r.session.Dir, name), p.Write)
	}
	if err != nil {
		return err
	}

	table := r.calls.table(own, probed)
	table.Title = fmt.Sprintf("Calls of %s for %s rows, %s", r.calls.function, humanize.Comma(int64(in.Rows)), source)
	described := &r.session.Run.Studies[len(r.session.Run.Studies)-1]
	described.Tables = append([]results.Table{table}, described.Tables...)
	if probed != nil && !maps.Equal(own, probed) {
		return fmt.Errorf("the agent counted the calls %v, but the engine %v", probed, own)
	}
	return nil
}

// callsByCaller adds up a profile's calls by the function that made them, ignoring inlined frames.
func callsByCaller(p *profile.Profile) map[string]int64 {
	calls := map[string]int64{}
	index, err := p.SampleIndexByName("calls")
	if err != nil {
		return calls
	}
	for _, sample := range p.Sample {
		if sample.Value[index] > 0 && len(sample.Location) > 1 {
			lines := sample.Location[1].Line
			calls[lines[len(lines)-1].Function.Name] += sample.Value[index]
		}
	}
	return calls
}

// table sets the counts of each site side by side. If the agent did not count, probed is nil.
func (c *callCount) table(own, probed map[string]int64) results.Table {
	published := "published, " + humanize.Comma(int64(c.publishedRows)) + " rows"
	t := results.Table{Header: []string{"call site", "agent", "engine", "published site", published}}
	add := func(site callSite, byAgent, byEngine int64) {
		counted := "unavailable"
		if probed != nil {
			counted = fmt.Sprint(byAgent)
		}
		cells := []string{site.function, counted, fmt.Sprint(byEngine), site.counterpart, fmt.Sprint(site.published)}
		t.Rows = append(t.Rows, cells)
	}
	total := callSite{function: "total"}
	var byAgent, byEngine int64
	for _, site := range c.sites {
		add(site, probed[site.function], own[site.function])
		byAgent += probed[site.function]
		byEngine += own[site.function]
		total.published += site.published
	}
	add(total, byAgent, byEngine)
	return t
}
