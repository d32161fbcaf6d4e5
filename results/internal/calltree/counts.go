package calltree

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// exact is the period of an event that is counted, not sampled: so small that no value is in doubt.
const exact = 1e-9

// Column is one quantity on each stack of a Table.
type Column struct {
	Name   string
	Unit   string
	Period float64         // how much of the quantity one sample stands for
	Values map[int]float64 // by index of stack

	// Whole is what a percentage is of. As in pprof, it is the sum of the samples without their signs, or
	// in a difference that pprof made with -diff_base, the sum of the base's samples.
	Whole float64
	// Lost is how much of the quantity no sample describes.
	Lost float64
	// Parts has the part of the quantity on the samples with each value of the [Labels].
	Parts map[Label]*Column
}

// Label is a value of a string label.
type Label struct{ Name, Value string }

// The labels by which columns are split.
const (
	DataLabel      = "data"
	WaitEventLabel = "wait_event"
)

// Labels lists the labels by which columns are split.
var Labels = []string{DataLabel, WaitEventLabel}

// empty returns a column of the same quantity, without values.
func (c *Column) empty() *Column {
	return &Column{Name: c.Name, Unit: c.Unit, Period: c.Period, Values: map[int]float64{}}
}

// part returns one of the Parts, which it adds if it is new.
func (c *Column) part(label Label) *Column {
	if c.Parts == nil {
		c.Parts = map[Label]*Column{}
	}
	if c.Parts[label] == nil {
		c.Parts[label] = c.empty()
	}
	return c.Parts[label]
}

// Sum adds up the values of some stacks.
func (c *Column) Sum(stacks []int) (sum float64) {
	for _, stack := range stacks {
		sum += c.Values[stack]
	}
	return sum
}

// Total adds up all values.
func (c *Column) Total() (total float64) {
	for _, value := range c.Values {
		total += value
	}
	return total
}

// Magnitude returns the column without its signs, which is c itself unless the profile is a difference.
func (c *Column) Magnitude() *Column {
	if c.hasNegative() {
		return c.derive(math.Abs)
	}
	return c
}

func (c *Column) hasNegative() bool {
	for _, value := range c.Values {
		if value < 0 {
			return true
		}
	}
	return false
}

// is reports whether the column has a name, apart from letter case and modifiers such as ":u".
func (c *Column) is(name string) bool {
	bare, _, _ := strings.Cut(c.Name, ":")
	return c.Name == name || strings.EqualFold(bare, name)
}

// derive returns a column with f applied to the period and to each value.
func (c *Column) derive(f func(float64) float64) *Column {
	derived := c.empty()
	derived.Period = f(c.Period)
	for stack, value := range c.Values {
		derived.Values[stack] = f(value)
	}
	return derived
}

// Counts is what one profile counted.
type Counts struct {
	Events []*Column

	preferred string // the profile's default event
	// For each event, the part whose samples name both nodes, and of that the part where they differ.
	located, remote []*Column
	undecoded       []*Column // for each event, the part that fell in the kernel or was lost
}

func newCounts(p *profile.Profile) *Counts {
	c := &Counts{preferred: p.DefaultSampleType}
	facts := FactsOf(p)
	for _, event := range p.SampleType {
		period := cmp.Or(float64(facts[event.Type].Period), impliedPeriod(p, event))
		quantity := Column{Name: shorten(event.Type), Unit: shorten(event.Unit), Period: period}
		for _, list := range []*[]*Column{&c.Events, &c.located, &c.remote, &c.undecoded} {
			*list = append(*list, quantity.empty())
		}
	}
	for i, event := range c.Events {
		event.Whole = whole(p.Sample, i)
	}
	return c
}

func whole(samples []*profile.Sample, event int) float64 {
	var all, base float64
	for _, sample := range samples {
		size := math.Abs(float64(sample.Value[event]))
		all += size
		if sample.DiffBaseSample() {
			base += size
		}
	}
	return cmp.Or(base, all)
}

// impliedPeriod is for an event whose period is not among the facts, as in another tool's profile.
func impliedPeriod(p *profile.Profile, event *profile.ValueType) float64 {
	switch of := p.PeriodType; {
	case event.Type == "calls":
		return exact
	case of == nil || p.Period <= 0:
		return 1
	case of.Type == event.Type, of.Unit == event.Unit && of.Unit != "count":
		return float64(p.Period)
	}
	return 1
}

func (c *Counts) add(stack int, sample *profile.Sample, lost bool) {
	inKernel := len(sample.Location) > 0 && isKernel(sample.Location[0].Mapping)
	cpu, memory := sample.Label["cpu_node"], sample.Label["mem_node"]
	for i, value := range sample.Value {
		if value == 0 {
			continue
		}
		c.Events[i].Values[stack] += float64(value)
		if inKernel || lost {
			c.undecoded[i].Values[stack] += float64(value)
		}
		if lost {
			c.Events[i].Lost += math.Abs(float64(value))
		}
		for _, name := range Labels {
			if label, ok := labelOf(sample, name); ok {
				c.Events[i].part(label).Values[stack] += float64(value)
			}
		}
		if len(cpu) > 0 && len(memory) > 0 {
			c.located[i].Values[stack] += float64(value)
			if cpu[0] != memory[0] {
				c.remote[i].Values[stack] += float64(value)
			}
		}
	}
}

func isKernel(m *profile.Mapping) bool { return m != nil && strings.HasPrefix(m.File, "[kernel") }

func labelOf(sample *profile.Sample, name string) (_ Label, ok bool) {
	if values := sample.Label[name]; len(values) > 0 {
		return Label{name, shorten(values[0])}, true
	}
	// An access whose address was not found has data all the same.
	return Label{name, "[unknown]"}, name == DataLabel && len(sample.Label["access"]) > 0
}

// estimateLostWait takes it that lost samples waited for memory as much as the others.
// They have no memory-wait of their own, as only a sample's instruction can tell it.
func (c *Counts) estimateLostWait() {
	if wait, clock := c.named(MemoryWait), c.named("cpu-clock"); wait != nil && clock != nil && clock.Lost > 0 {
		wait.Lost = wait.Whole * clock.Lost / max(clock.Whole-clock.Lost, 1)
	}
}

// Like returns the event with the name and unit of another profile's, or nil.
func (c *Counts) Like(other *Column) *Column {
	return c.find(func(event *Column) bool { return event.Name == other.Name && event.Unit == other.Unit })
}

func (c *Counts) find(wanted func(*Column) bool) *Column {
	if i := slices.IndexFunc(c.Events, wanted); i >= 0 {
		return c.Events[i]
	}
	return nil
}

// Pick returns the named event, or without a name the one that a reader most likely
// wants. If there is a base, it must have that event too.
func (c *Counts) Pick(name string, base *Counts) (*Column, error) {
	usable := c
	if base != nil {
		notInBase := func(event *Column) bool { return base.Like(event) == nil }
		usable = &Counts{Events: slices.DeleteFunc(slices.Clone(c.Events), notInBase)}
		if len(usable.Events) == 0 {
			return nil, fmt.Errorf("the profile has %s and the base has %s; record both with the same events",
				strings.Join(c.names(), ", "), strings.Join(base.names(), ", "))
		}
	}
	if name != "" {
		if event := usable.find(func(event *Column) bool { return strings.EqualFold(event.Name, name) }); event != nil {
			return event, nil
		}
		return nil, fmt.Errorf("there is no event %q to show; choose from %s", name, strings.Join(usable.names(), ", "))
	}
	if len(usable.Events) == 0 {
		return nil, errors.New("the profile names no event")
	}
	// Failing a preference, pprof's convention is the last event.
	choices := []*Column{usable.named(c.preferred), usable.clock(), usable.Events[len(usable.Events)-1]}
	for _, event := range append(choices, usable.Events...) {
		if event != nil && len(event.Values) > 0 {
			return event, nil
		}
	}
	return cmp.Or(choices...), nil
}

// named returns the event with exactly this name, or nil.
func (c *Counts) named(name string) *Column {
	return c.find(func(event *Column) bool { return event.Name == name })
}

// clock returns the event that best stands for time on a CPU, or nil.
func (c *Counts) clock() *Column {
	for _, name := range clocks {
		if event := c.find(func(event *Column) bool { return event.is(name) }); event != nil {
			return event
		}
	}
	return nil
}

func (c *Counts) names() (names []string) {
	for _, event := range c.Events {
		names = append(names, event.Name)
	}
	return names
}
