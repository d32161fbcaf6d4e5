package calltree

import (
	"fmt"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
)

const (
	// MinSamples is the number of samples, of its two events together, under which a ratio is in doubt.
	MinSamples = 20
	// NoiseSigmas is the number of standard errors of sampling under which a change is in doubt.
	// It is more than two because a reader looks at many frames.
	NoiseSigmas = 3
)

// clocks are the events that stand for time on a CPU, best first.
var clocks = []string{"cpu-clock", "task-clock", "cycles", "cpu-cycles"}

// Kind says how a Ratio is worked out and written.
type Kind string

// The kinds of Ratio.
const (
	Proportion Kind = "proportion" // a part over its whole, from 0 to 1
	Quotient   Kind = "quotient"   // one quantity over another
	Change     Kind = "change"     // a quantity over its base, less 1
)

// Ratio relates two columns.
type Ratio struct {
	Name        string
	Meaning     string
	Kind        Kind
	Over, Under *Column
}

// Of returns the ratio on some stacks, NaN if they have none, and whether enough samples stand behind it.
func (r Ratio) Of(stacks []int) (value float64, sure bool) {
	over, under := r.Over.Sum(stacks), r.Under.Sum(stacks)
	sure = math.Abs(over)/r.Over.Period+math.Abs(under)/r.Under.Period >= MinSamples
	switch {
	case r.Kind == Change:
		// A count of n samples has a variance of n.
		variance := math.Abs(over)*r.Over.Period + math.Abs(under)*r.Under.Period
		return (over - under) / math.Abs(under), math.Abs(over-under) > NoiseSigmas*math.Sqrt(variance)
	case under == 0 && !sure:
		return math.NaN(), false
	case r.Kind == Proportion:
		return min(over/under, 1), sure // Two events are sampled apart, so the part can exceed the whole.
	}
	return over / under, sure
}

// Format writes a value of the ratio.
func (r Ratio) Format(value float64) string {
	switch {
	case math.IsNaN(value):
		return "-"
	case r.Kind == Change:
		return figure.Growth(value)
	case r.Kind == Proportion:
		return figure.Percent(value)
	case math.IsInf(value, 0):
		return "high"
	}
	return fmt.Sprintf("%.2f", value)
}

// ChangeOf relates an event to the same event in a base profile.
func ChangeOf(event, base *Column) Ratio {
	return Ratio{"change", event.Name + " against the base", Change, event, base}
}

// Ratios returns the well-known ratios that the events give, the most telling first.
func (c *Counts) Ratios() []Ratio {
	var ratios []Ratio
	add := func(name string, kind Kind, over, under *Column) {
		if over != nil && under != nil && under.Total() > 0 && over.Magnitude() == over && under.Magnitude() == under {
			ratios = append(ratios, Ratio{name, over.Name + " / " + under.Name, kind, over, under})
		}
	}
	add(results.LLCMissRatio, Proportion, c.named("LLC-load-misses"), c.named("LLC-loads"))
	add(results.SlowLoadRatio, Proportion, c.named("slow-loads"), c.named("timed-loads"))
	if local, remote := c.named("local-dram-loads"), c.named("remote-dram-loads"); local != nil && remote != nil {
		add(results.RemoteShare, Proportion, remote, plus(local, remote))
	}
	add(results.IPC, Quotient, c.named("instructions"), c.named("cycles", "cpu-cycles"))

	// Where no pair of counters gives the remote share, the event with the most labelled samples does.
	var best *Ratio
	samples := func(column *Column) float64 { return column.Total() / column.Period }
	for i, located := range c.located {
		if samples(located) > 0 && (best == nil || samples(located) > samples(best.Under)) {
			best = &Ratio{results.RemoteShare, located.Name + " on another node's memory", Proportion, c.remote[i], located}
		}
	}
	if best != nil && !slices.ContainsFunc(ratios, func(r Ratio) bool { return r.Name == results.RemoteShare }) {
		ratios = append(ratios, *best)
	}
	return ratios
}

// Rates returns, for each event that may cost time, how often it happens for the time spent, where the whole profile is 1.
func (c *Counts) Rates() []Ratio {
	clock := c.named(clocks...)
	if clock == nil || clock.Total() <= 0 {
		return nil
	}
	var rates []Ratio
	ordinary := slices.Concat(clocks, []string{"instructions", "LLC-loads", "timed-loads", "local-dram-loads"})
	for _, event := range c.Events {
		if factor := event.Total() / clock.Total(); factor > 0 && !slices.ContainsFunc(ordinary, event.is) {
			expected := clock.derive(func(value float64) float64 { return value * factor })
			rates = append(rates, Ratio{event.Name + " rate", event.Name + " / " + clock.Name + ", where the whole profile is 1", Quotient, event, expected})
		}
	}
	return rates
}

func plus(a, b *Column) *Column {
	sum := &Column{"(" + a.Name + " + " + b.Name + ")", a.Unit, 1, map[int]float64{}}
	samples := 0.0
	for _, part := range []*Column{a, b} {
		for stack, value := range part.Values {
			sum.Values[stack] += value
		}
		samples += part.Total() / part.Period
	}
	if samples > 0 {
		sum.Period = sum.Total() / samples
	}
	return sum
}
