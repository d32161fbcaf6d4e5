package calltree

import (
	"fmt"
	"math"
	"slices"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/figure"
	"github.com/cacheprof/cacheprof/results/ratios"
)

const (
	// MinSamples is the number of samples, of its two events together, under which a ratio is in doubt.
	MinSamples = 20
	// NoiseSigmas is the number of standard errors of sampling under which a change is in doubt.
	// It is more than two because a reader looks at many frames.
	NoiseSigmas = 3
	// MaxUnmeasured is the share of a place that may be beyond measuring, for it to have a ratio.
	MaxUnmeasured = 0.9
	// maxLost is the share of an event that may be lost, on either side, for its changes to be judged.
	maxLost = 0.1
)

const (
	// MemoryWait is the sample type for the part of cpu-clock that waited for memory.
	MemoryWait = "memory-wait"
	// MemoryBound is the name of its ratio to cpu-clock.
	MemoryBound = "memory-bound"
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
	// Unmeasured, unless it is nil, is the part of Under in which Over cannot be measured.
	Unmeasured *Column
}

// Of returns the ratio on some stacks, NaN if they have none, and whether enough samples stand behind it.
func (r Ratio) Of(stacks []int) (value float64, sure bool) {
	over, under := r.Over.Sum(stacks), r.Under.Sum(stacks)
	sure = math.Abs(over)/r.Over.Period+math.Abs(under)/r.Under.Period >= MinSamples
	switch {
	case r.Kind == Change:
		// A count of n samples has a variance of n.
		variance := math.Abs(over)*r.Over.Period + math.Abs(under)*r.Under.Period
		sure = LossOf(r.Over, r.Under).Least(over-under) > NoiseSigmas*math.Sqrt(variance)
		return (over - under) / math.Abs(under), sure
	case under == 0 && !sure, r.Unmeasured != nil && r.Unmeasured.Sum(stacks) > MaxUnmeasured*under:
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
	case r.Kind == Proportion && 0 < value && value < 0.01:
		return figure.Precise(value, results.Share)
	case r.Kind == Proportion:
		return figure.Percent(value)
	case math.IsInf(value, 0):
		return "high"
	case math.Abs(value) < 0.1 && value != 0:
		return figure.Significant(value, 2)
	}
	return fmt.Sprintf("%.2f", value)
}

// ChangeOf relates an event to the same event in a base profile.
func ChangeOf(event, base *Column) Ratio {
	return Ratio{"change", event.Name + " against the base", Change, event, base, nil}
}

// Loss is what the lost samples of two sides mean for a change between them.
type Loss struct {
	// Excess is how much more the arm lost than the base. It may all belong to one place,
	// whose change is then greater by that much.
	Excess float64 `json:"excess"`
	// TooMuch is set if either side lost so much that no change can be judged.
	TooMuch bool `json:"tooMuch"`
}

// LossOf returns the loss in an event against the same event of a base.
func LossOf(event, base *Column) Loss {
	return Loss{event.Lost - base.Lost, lostShare(event, base) > maxLost}
}

// Least returns the size of a change, less what lost samples could explain.
func (l Loss) Least(delta float64) float64 {
	switch {
	case l.TooMuch:
		return 0
	case delta*l.Excess < 0:
		return max(math.Abs(delta)-math.Abs(l.Excess), 0)
	}
	return math.Abs(delta)
}

func lostShare(event, base *Column) float64 {
	return max(event.Lost/max(event.Whole, 1), base.Lost/max(base.Whole, 1))
}

// Ratios returns the well-known ratios that the events give, the most telling first.
func (c *Counts) Ratios() []Ratio {
	var found []Ratio
	for _, known := range ratios.Among(c.names()) {
		over, under := c.named(known.Numerator), c.named(known.Denominator[0])
		for _, term := range known.Denominator[1:] {
			under = plus(under, c.named(term))
		}
		if under.Total() <= 0 || over.hasNegative() || under.hasNegative() {
			continue
		}
		kind := Quotient
		if known.Unit == results.Share {
			kind = Proportion
		}
		found = append(found, Ratio{known.Name, over.Name + " / " + under.Name, kind, over, under, nil})
	}
	if ratio, ok := c.memoryBound(); ok {
		// Only counted misses say more.
		at := 0
		if len(found) > 0 && found[0].Name == results.LLCMissRatio {
			at = 1
		}
		found = slices.Insert(found, at, ratio)
	}
	if slices.ContainsFunc(found, func(r Ratio) bool { return r.Name == results.RemoteShare }) {
		return found
	}
	if ratio, ok := c.remoteShareByLabels(); ok {
		found = append(found, ratio)
	}
	return found
}

func (c *Counts) memoryBound() (ratio Ratio, ok bool) {
	wait, clock := c.named(MemoryWait), c.named("cpu-clock")
	if wait == nil || clock == nil || clock.Total() <= 0 || wait.hasNegative() || clock.hasNegative() {
		return ratio, false
	}
	// Where no instruction was decoded, a memory-wait of 0 says nothing.
	undecoded := c.undecoded[slices.Index(c.Events, clock)]
	return Ratio{MemoryBound, "memory-wait / cpu-clock, inferred", Proportion, wait, clock, undecoded}, true
}

// remoteShareByLabels takes the remote share from the event that has the most samples labelled with their nodes.
func (c *Counts) remoteShareByLabels() (ratio Ratio, ok bool) {
	most := 0.0
	for i, located := range c.located {
		if samples := located.Total() / located.Period; samples > most {
			most = samples
			meaning := located.Name + " on another node's memory"
			ratio = Ratio{results.RemoteShare, meaning, Proportion, c.remote[i], located, nil}
		}
	}
	return ratio, most > 0
}

// Rates returns, for each event that may cost time, how often it happens for the time spent.
// The rate of the whole profile is 1.
func (c *Counts) Rates() []Ratio {
	clock := c.clock()
	if clock == nil || clock.Total() <= 0 {
		return nil
	}
	var rates []Ratio
	ordinary := slices.Concat(clocks, []string{
		"instructions", "LLC-loads", "timed-loads", "local-dram-loads", MemoryWait, "off-cpu",
	})
	for _, event := range c.Events {
		if factor := event.Total() / clock.Total(); factor > 0 && !slices.ContainsFunc(ordinary, event.is) {
			expected := clock.derive(func(value float64) float64 { return value * factor })
			meaning := event.Name + " / " + clock.Name + ", where the whole profile is 1"
			rates = append(rates, Ratio{event.Name + " rate", meaning, Quotient, event, expected, nil})
		}
	}
	return rates
}

// plus returns the sum of two columns, with the mean period of all their samples.
func plus(a, b *Column) *Column {
	sum := &Column{Name: "(" + a.Name + " + " + b.Name + ")", Unit: a.Unit, Period: 1, Values: map[int]float64{}}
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
