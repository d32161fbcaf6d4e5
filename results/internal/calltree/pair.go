package calltree

import (
	"fmt"
	"math"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// Series is the profiles of one program, which all have the same events. The zero value is empty.
type Series struct {
	Table  Table
	Rounds []*Counts
}

// Add appends a profile.
func (s *Series) Add(p *profile.Profile) { s.Rounds = append(s.Rounds, s.Table.Add(p)) }

// Pair is two series in one table, in which the base's stacks have the callers that the arm has in their place.
// So equal paths can be compared, even below a caller that was renamed, inserted or inlined.
type Pair struct {
	Table     Table
	Arm, Base []*Counts // by round
	Notes     []string  // sentences on what was matched, and on what cannot be compared
}

// MatchProfiles is [Match] for one profile on each side.
func MatchProfiles(p, base *profile.Profile) *Pair {
	var ours, theirs Series
	ours.Add(p)
	theirs.Add(base)
	return Match(&ours, &theirs)
}

// Match pairs two series, each of at least one round, and changes neither.
// It goes by the sums of the rounds, so merged profiles are matched as their rounds are.
func Match(arm, base *Series) *Pair {
	pair := &Pair{Table: Table{Labelled: arm.Table.Labelled}}
	sides := [2]*side{newSide(arm, &pair.Table), newSide(base, &pair.Table)}
	for _, event := range sides[armSide].sum.Events {
		if other := sides[baseSide].sum.Like(event); other != nil {
			sides[armSide].weigh(event, other)
			sides[baseSide].weigh(other, event)
			if share := lostShare(event, other); share > maxLost {
				pair.notef("No change in %s is judged, as no sample describes %s of it on one side (see %s). "+
					"Give the agent a free CPU, or sample less often.", event.Name, figure.Percent(min(share, 1)), Lost)
			}
		}
	}
	pair.levelSymbols(sides)
	pair.noteUnnamed(sides[armSide])

	all := func() group { return group{sides[armSide].cursors(), sides[baseSide].cursors()} }
	m := match(all(), pair.Table.Labelled)
	if pair.rename(sides, m.gapped) {
		m = match(all(), pair.Table.Labelled)
	}
	pair.markFrames(sides[armSide], sides[baseSide])
	pair.Arm = sides[armSide].move(sides[armSide].stay(&pair.Table))
	pair.Base = sides[baseSide].move(pair.graft(sides, m.grafts))
	return pair
}

func (p *Pair) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// side is a series while it is matched.
type side struct {
	*Series
	sum     *Counts         // of all rounds, without signs
	frames  []int32         // the index in the pair's table of each frame of the series
	has     map[int32]bool  // by the pair's index
	builds  map[string]bool // the build IDs of its binaries
	stacks  [][]int32       // the series' stacks, with the pair's frames
	weights []float64       // of each stack, over all events that both sides have
}

func newSide(series *Series, joint *Table) *side {
	s := &side{Series: series, sum: Total(series.Rounds), has: map[int32]bool{}, builds: map[string]bool{}}
	for _, frame := range series.Table.Frames {
		index := joint.frame(frame)
		s.frames = append(s.frames, index)
		s.has[index], s.builds[frame.buildID] = true, true
	}
	for _, stack := range series.Table.Stacks {
		frames := make([]int32, len(stack))
		for i, frame := range stack {
			frames[i] = s.frames[frame]
		}
		s.stacks = append(s.stacks, frames)
	}
	s.weights = make([]float64, len(s.stacks))
	return s
}

// Total adds up the events of some rounds, without their signs and parts. Their periods are averaged.
func Total(rounds []*Counts) *Counts {
	total := &Counts{}
	for i, event := range rounds[0].Events {
		sum := event.empty()
		sum.Period = 0
		for _, round := range rounds {
			column := round.Events[i]
			for stack, value := range column.Values {
				sum.Values[stack] += math.Abs(value)
			}
			sum.Period += column.Period / float64(len(rounds))
			sum.Whole += column.Whole
			sum.Lost += column.Lost
		}
		total.Events = append(total.Events, sum)
	}
	return total
}

// weigh adds an event to the weights. Each event counts for as much, whatever its unit.
func (s *side) weigh(ours, theirs *Column) {
	total := ours.Total() + theirs.Total()
	for stack, value := range ours.Values {
		if value > 0 {
			s.weights[stack] += value / total
		}
	}
}

// cursors returns the stacks that have weight.
func (s *side) cursors() (cursors []cursor) {
	for stack, frames := range s.stacks {
		if s.weights[stack] > 0 {
			cursors = append(cursors, cursor{stack: stack, frames: frames, weight: s.weights[stack]})
		}
	}
	return cursors
}

// A destination is where the values of a side's stack go in the pair's table.
type destination struct {
	stacks []int
	shares [][]float64 // by event, and then as stacks; nil if there is one stack
}

// stay returns destinations that leave each stack as it is.
func (s *side) stay(joint *Table) []destination {
	destinations := make([]destination, len(s.stacks))
	for i, frames := range s.stacks {
		destinations[i].stacks = []int{joint.stack(frames)}
	}
	return destinations
}

// maxCopiedFrames bounds the memory that it takes to share out stacks over several routes.
// Past it, the heaviest route takes all.
const maxCopiedFrames = 20_000_000

// graft returns the destinations of the base's stacks.
func (p *Pair) graft(sides [2]*side, grafts []graft) []destination {
	arm, base := sides[armSide], sides[baseSide]
	destinations := make([]destination, len(base.stacks))
	room := maxCopiedFrames
	for _, g := range grafts {
		for _, c := range g.stacks {
			room -= (len(g.routes) - 1) * len(c.frames)
		}
		if room < 0 {
			g.routes = g.routes[:1]
		}
		var shares [][]float64
		if len(g.routes) > 1 {
			for _, event := range base.sum.Events {
				shares = append(shares, g.shares(arm.sum.Like(event)))
			}
		}
		for _, c := range g.stacks {
			to := &destinations[c.stack]
			to.shares = shares
			for _, r := range g.routes {
				to.stacks = append(to.stacks, p.Table.stack(slices.Concat(r.frames, c.frames[c.at:])))
			}
		}
	}
	for i, frames := range base.stacks {
		if base.weights[i] == 0 { // It was not matched.
			destinations[i].stacks = []int{p.Table.stack(frames)}
		}
	}
	return destinations
}

// move returns the side's rounds with their values at the destinations.
func (s *side) move(destinations []destination) (rounds []*Counts) {
	moveAll := func(columns []*Column) (moved []*Column) {
		for event, column := range columns {
			moved = append(moved, column.move(destinations, event))
		}
		return moved
	}
	for _, r := range s.Rounds {
		rounds = append(rounds, &Counts{
			Events: moveAll(r.Events), preferred: r.preferred,
			located: moveAll(r.located), remote: moveAll(r.remote), undecoded: moveAll(r.undecoded),
		})
	}
	return rounds
}

// move returns a copy of the column, which is that of the given event, with its values at the destinations.
func (c *Column) move(destinations []destination, event int) *Column {
	moved := *c
	moved.Values, moved.Parts = make(map[int]float64, len(c.Values)), make(map[Label]*Column, len(c.Parts))
	for stack, value := range c.Values {
		to := destinations[stack]
		if to.shares == nil {
			moved.Values[to.stacks[0]] += value
			continue
		}
		for i, share := range to.shares[event] {
			if share > 0 {
				moved.Values[to.stacks[i]] += share * value
			}
		}
	}
	for label, part := range c.Parts {
		moved.Parts[label] = part.move(destinations, event)
	}
	return &moved
}
