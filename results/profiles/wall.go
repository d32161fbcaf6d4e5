package profiles

import (
	"cmp"
	"fmt"
	"path"
	"regexp"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// OffCPU is the sample type for the time in which threads were blocked or waited for a CPU.
const OffCPU = "off-cpu"

// The string labels of OffCPU, and their values.
const (
	LabelState = "state"
	Blocked    = "blocked"
	Runnable   = "runnable"

	// LabelActivity is Idle for a thread that ran for less than IdlePercent of the time that it was blocked.
	LabelActivity = "activity"
	Active        = "active"
	Idle          = "idle"
	IdlePercent   = 1
)

// These keep a summary to one screen.
const maxActiveWaits, maxIdleWaits = 5, 3

// WallSummary divides a profile's wall time by state, and says where threads were blocked. Idle
// threads are listed apart, since they would outweigh the rest. It is nil without off-cpu.
func WallSummary(p *profile.Profile) *render.Document {
	clock, clockErr := p.SampleIndexByName("cpu-clock")
	off, offErr := p.SampleIndexByName(OffCPU)
	if clockErr != nil || offErr != nil {
		return nil
	}
	var running, runnable float64
	active, idle := newBlockedTime(), newBlockedTime()
	for _, s := range p.Sample {
		if len(s.NumLabel["pid"]) == 0 || s.NumLabel["pid"][0] != 0 { // 0 is a CPU with nothing to run
			running += float64(s.Value[clock])
		}
		switch value, state := float64(s.Value[off]), firstLabel(s, LabelState); {
		case state == Runnable:
			runnable += value
		case state == Blocked && firstLabel(s, LabelActivity) == Idle:
			idle.add(s, value)
		case state == Blocked:
			active.add(s, value)
		}
	}

	d := &render.Document{}
	if total := running + runnable + active.total; total > 0 {
		d.Textf("Of %s of the threads' time, %s was running, %s waiting for a CPU and %s blocked.",
			figure.Amount(total, "nanoseconds"),
			figure.Percent(running/total), figure.Percent(runnable/total), figure.Percent(active.total/total))
		d.Table(active.table("blocked in", maxActiveWaits))
	}
	if idle.total > 0 {
		d.Textf("Threads that hardly ran are idle or stuck, and their %s is counted apart.",
			figure.Amount(idle.total, "nanoseconds"))
		d.Table(idle.table("idle in", maxIdleWaits))
	}
	return d
}

// A blockedTime sums waits by the function of the program that made them.
type blockedTime struct {
	total     float64
	functions tally
	// These are by function.
	leaves, threads map[string]tally
}

func newBlockedTime() *blockedTime {
	return &blockedTime{functions: tally{}, leaves: map[string]tally{}, threads: map[string]tally{}}
}

func (b *blockedTime) add(s *profile.Sample, value float64) {
	function := cmp.Or(waitingFunction(s), leafName(s))
	if b.leaves[function] == nil {
		b.leaves[function], b.threads[function] = tally{}, tally{}
	}
	b.total += value
	b.functions.add(function, value)
	b.leaves[function].add(leafName(s), value)
	b.threads[function].add(cmp.Or(firstLabel(s, "comm"), "[none]"), value)
}

func (b *blockedTime) table(corner string, lines int) render.Table {
	t := render.Table{Corner: corner, Names: b.functions.largest(lines)}
	times := render.Column{Title: "time"}
	leaves := render.Column{Title: "mostly in the kernel's", Prose: true}
	threads := render.Column{Title: "mostly thread", Prose: true}
	add := func(c *render.Column, text string) { c.Cells = append(c.Cells, render.Cell{Text: text}) }
	rest := b.total
	for _, function := range t.Names {
		add(&times, figure.Amount(b.functions[function], "nanoseconds"))
		add(&leaves, b.leaves[function].largest(1)[0])
		add(&threads, b.threads[function].largest(1)[0])
		rest -= b.functions[function]
	}
	if more := len(b.functions) - lines; more > 0 {
		t.Names = append(t.Names, fmt.Sprintf("%d more", more))
		add(&times, figure.Amount(rest, "nanoseconds"))
		add(&leaves, "")
		add(&threads, "")
	}
	t.Bands = []render.Band{{Columns: []render.Column{times, leaves, threads}}}
	return t
}

// Every wait passes through these, so they do not tell one from another.
var (
	systemFile     = regexp.MustCompile(`^(\[kernel|(libc|libpthread|libstdc\+\+|ld)[-.])`)
	systemFunction = regexp.MustCompile(`^(\[|runtime\.|syscall\.|internal/|os\.|golang\.org/x/sys/|std::)`)
)

// waitingFunction returns the innermost function that is the program's own, or "".
func waitingFunction(s *profile.Sample) string {
	for _, location := range s.Location {
		if location.Mapping == nil || systemFile.MatchString(path.Base(location.Mapping.File)) {
			continue
		}
		for _, line := range location.Line {
			if !systemFunction.MatchString(line.Function.Name) {
				return line.Function.Name
			}
		}
	}
	return ""
}
