package experiment

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/ratios"
)

// A Sample is what one arm measured in one round.
type Sample struct {
	Elapsed time.Duration
	// Tuples is how many the work went through, or 0 if it has no such unit.
	Tuples int64
	Counts []events.Count
	// Figures holds any other metrics, by name.
	Figures map[string]Figure
	// Pages is where the kernel says that the work's memory was.
	Pages numa.Pages
	// Error, if set in any round, says why the arm gets no figures and no comparison. Its pages may
	// break the placement, or it may have ended otherwise than its baseline.
	Error    string
	Warnings []string
}

// A Figure is one round's value of a metric.
type Figure struct {
	Source results.Source
	Unit   string
	Value  float64
	Note   string
	// Unavailable, if set, is the reason that there is no Value.
	Unavailable string
	// running is the share of the time for which a multiplexed counter ran, or 0 if it ran throughout.
	running float64
}

// figures returns every metric of the sample, measured and derived.
func (s Sample) figures() map[string]Figure {
	all := map[string]Figure{
		results.Time: {Source: results.Kernel, Unit: results.Seconds, Value: s.Elapsed.Seconds()},
	}
	if s.Tuples > 0 {
		all[results.Tuples] = Figure{Source: results.Kernel, Value: float64(s.Tuples)}
		perTuple := float64(s.Elapsed) / float64(s.Tuples)
		all[results.NsPerTuple] = Figure{Source: results.Kernel, Unit: results.Nanoseconds, Value: perTuple}
	}
	var counted []string
	for _, count := range s.Counts {
		all[count.Event] = countFigure(count)
		counted = append(counted, count.Event)
	}
	for _, ratio := range ratios.Among(counted) {
		all[ratio.Name] = divide(all, ratio)
	}
	maps.Copy(all, s.Figures)
	return all
}

func countFigure(c events.Count) Figure {
	f := Figure{Source: results.Kernel, Value: c.Value, Note: c.Note, Unavailable: c.Unavailable}
	if c.Hardware {
		f.Source = results.PMU
	}
	if c.Event == "task-clock" || c.Event == "cpu-clock" {
		f.Unit = results.Nanoseconds
	}
	if c.Running < 1 {
		f.running = c.Running
	}
	return f
}

// divide works out a ratio from the figures of its events.
func divide(figures map[string]Figure, ratio ratios.Ratio) Figure {
	quotient := figures[ratio.Numerator]
	quotient.Unit = ratio.Unit
	if strings.Contains(ratio.Numerator, ":") {
		quotient.Note = cmp.Or(quotient.Note, "from "+ratio.Numerator) // The ratio's name has no modifiers.
	}
	var sum float64
	for _, event := range ratio.Denominator {
		sum += figures[event].Value
		quotient.Unavailable = cmp.Or(quotient.Unavailable, figures[event].Unavailable)
	}
	if sum == 0 {
		reason := "there were no " + strings.Join(ratio.Denominator, " or ") + " to divide by"
		quotient.Unavailable = cmp.Or(quotient.Unavailable, reason)
		return quotient
	}
	quotient.Value /= sum
	return quotient
}

// metrics summarises the rounds. A metric that is unavailable in one round is
// unavailable, because the others would no longer pair up.
func metrics(samples []Sample) map[string]results.Metric {
	rounds := map[string][]Figure{}
	for _, sample := range samples {
		for name, figure := range sample.figures() {
			rounds[name] = append(rounds[name], figure)
		}
	}
	all := map[string]results.Metric{}
	for name, figures := range rounds {
		if len(figures) < len(samples) {
			all[name] = results.Unavailable("some rounds did not measure it")
		} else {
			all[name] = summarise(figures)
		}
	}
	return all
}

func summarise(figures []Figure) results.Metric {
	var values []float64
	var note string
	var running float64
	for _, f := range figures {
		if f.Unavailable != "" {
			return results.Unavailable(f.Unavailable)
		}
		values = append(values, f.Value)
		note = cmp.Or(note, f.Note)
		if f.running > 0 && (running == 0 || f.running < running) {
			running = f.running
		}
	}
	metric := results.Measured(figures[0].Source, figures[0].Unit, values)
	metric.Note, metric.Running = note, running
	return metric
}

func seconds(samples []Sample) []float64 {
	times := make([]float64, len(samples))
	for i, sample := range samples {
		times[i] = sample.Elapsed.Seconds()
	}
	return times
}
