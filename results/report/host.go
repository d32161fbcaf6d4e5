package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// A fact is one thing that is known of several runs.
type fact struct {
	name   string
	values []string
}

func (f fact) differs() bool { return len(distinct(f.values, itself)) > 1 }

func hostFacts(runs []*results.Run) []fact {
	hosts := each(runs, func(run *results.Run) results.Host { return run.Host })
	facts := []fact{
		{"CPU", each(hosts, func(h results.Host) string { return h.CPU })},
		{"architecture", each(hosts, func(h results.Host) string { return h.Arch })},
		{"kernel", each(hosts, func(h results.Host) string { return h.Kernel })},
		{"NUMA nodes", each(hosts, func(h results.Host) string { return known(h.Nodes > 0, strconv.Itoa(h.Nodes)) })},
		{"CPUs", each(hosts, func(h results.Host) string { return known(h.CPUs > 0, strconv.Itoa(h.CPUs)) })},
		{"last-level cache", each(hosts, cacheSize)},
	}
	for _, name := range keys(hosts, func(h results.Host) map[string]string { return h.Settings }) {
		facts = append(facts, fact{name, each(hosts, func(h results.Host) string { return h.Settings[name] })})
	}
	return facts
}

// factTable has a column for each run.
func factTable(facts []fact, runs int) render.Table {
	facts = filter(facts, func(f fact) bool { return join("", f.values...) != "" })
	t := render.Table{Names: each(facts, func(f fact) string { return f.name })}
	for i := range runs {
		t.Bands = append(t.Bands, render.Band{Columns: []render.Column{{
			Title: known(runs > 1, runName(i)), Prose: true,
			Cells: each(facts, func(f fact) render.Cell { return render.Cell{Text: f.values[i]} }),
		}}})
	}
	return t
}

// origin says what made a run, and where.
func origin(run *results.Run) []string {
	all := []string{run.Command, hostLine(run), known(len(run.Labels) > 0, "Labels: "+labels(run))}
	return slices.DeleteFunc(all, isEmpty)
}

// labels reads like "branch=main, commit=1a2b3c".
func labels(run *results.Run) string {
	names := slices.Sorted(maps.Keys(run.Labels))
	return join(", ", each(names, func(name string) string { return name + "=" + run.Labels[name] })...)
}

func hostLine(run *results.Run) string {
	h := run.Host
	return join(", ",
		h.CPU, h.Arch,
		known(h.Nodes > 0, english.Plural(h.Nodes, "NUMA node", "")),
		known(h.LLCBytes > 0, cacheSize(h)+" LLC"),
		known(h.Kernel != "", "Linux "+h.Kernel),
		started(run),
		known(run.Version != "", "cacheprof "+run.Version),
	)
}

func cacheSize(h results.Host) string {
	return known(h.LLCBytes > 0, humanize.IBytes(uint64(h.LLCBytes)))
}

func started(run *results.Run) string {
	return known(!run.Started.IsZero(), run.Started.UTC().Format("2006-01-02 15:04 MST"))
}

func runName(i int) string { return fmt.Sprintf("run %d", i+1) }

// known returns s if the condition holds, and otherwise nothing.
func known(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}
