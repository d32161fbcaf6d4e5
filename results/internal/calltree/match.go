package calltree

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// The two sides of a comparison, as indexes.
const (
	armSide = iota
	baseSide
)

const (
	// maxGap is the most callers in a row that a match can skip.
	maxGap = 32
	// maxRoutes is the most paths of the arm over which one path of the base is shared out.
	maxRoutes = 16
	// stray is the weight, relative to the other side's, under which a call counts as absent.
	// A few samples, of a bad unwind or a rare call site, must not prevent a match.
	stray = 0.02
	// minMatched is the share of a function's cost that must be in matching callees for it to be skipped.
	// Any two functions have a little in common, such as interrupts.
	minMatched = 0.05
	// negligible is the share of all weight under which paths are matched only as they stand.
	negligible = 1e-4
)

// A cursor is a stack, of which some frames have been matched.
type cursor struct {
	stack  int
	frames []int32
	weight float64
	at     int // frames[:at] are matched or skipped
	gap    int // how many more are to be skipped
	route  int // equal for the cursors of a group that have skipped the same frames
}

// A group is the stacks of both sides that have come to the same call.
type group [2][]cursor

func (g group) weight(side int) (sum float64) {
	for _, c := range g[side] {
		sum += c.weight
	}
	return sum
}

// imbalance is 0 if the sides weigh the same, and infinite if one is empty.
func (g group) imbalance() float64 {
	if len(g[armSide]) == 0 || len(g[baseSide]) == 0 {
		return math.Inf(1)
	}
	return math.Abs(math.Log(g.weight(armSide) / g.weight(baseSide)))
}

// calls has a group for each frame.
type calls map[int32]group

func (c calls) add(side int, cur cursor) {
	frame := cur.frames[cur.at+cur.gap]
	g := c[frame]
	g[side] = append(g[side], cur)
	c[frame] = g
}

// A route is a path of the arm, with the stacks that start with it.
type route struct {
	frames []int32
	stacks []int
	weight float64
}

// A graft says that the unmatched frames of some base stacks belong below these routes of the arm.
type graft struct {
	routes []route // the heaviest first
	stacks []cursor
}

// A matcher walks down both sides' call trees together. Where a call has no counterpart, it skips
// frames to reach a callee that has one. That finds renamed, inserted and inlined callers alike.
type matcher struct {
	least  float64
	routes map[[3]int]int // numbers a route that goes on by skipping a frame at some depth
	grafts []graft        // each base stack is in one
	// gapped has the groups that were matched by skipping frames.
	gapped []group
}

// match matches stacks, none of which weighs 0. If they start with a label's value, that is never skipped.
func match(all group, labelled bool) *matcher {
	m := &matcher{least: negligible * (all.weight(armSide) + all.weight(baseSide)), routes: map[[3]int]int{}}
	// Recursion would keep a copy of the cursors for every depth.
	pending := m.split(all, !labelled)
	for len(pending) > 0 {
		last := len(pending) - 1
		g := pending[last]
		m.advance(g)
		for hasOneCallee(g) {
			m.advance(g)
		}
		pending = append(slices.Delete(pending, last, last+1), m.split(g, true)...)
	}
	return m
}

// hasOneCallee reports whether all stacks of a group go on with the same frame, as most do.
func hasOneCallee(g group) bool {
	first := g[armSide][0]
	differs := func(c cursor) bool { return c.at == len(c.frames) || c.frames[c.at] != first.frames[first.at] }
	return !slices.ContainsFunc(g[armSide], differs) && !slices.ContainsFunc(g[baseSide], differs)
}

// split returns the callees of a group that both sides have, and grafts the base's other stacks.
func (m *matcher) split(g group, maySkip bool) (callees []group) {
	var unmatched []cursor // of the base
	direct := calls{}
	for side, cursors := range g {
		for _, c := range cursors {
			if c.at < len(c.frames) {
				direct.add(side, c)
			} else if side == baseSide {
				unmatched = append(unmatched, c)
			}
		}
	}
	for _, callee := range regroup(direct, maySkip) {
		if math.IsInf(callee.imbalance(), 0) || callee.weight(armSide)+callee.weight(baseSide) < m.least {
			unmatched = append(unmatched, callee[baseSide]...)
		} else {
			callees = append(callees, callee)
		}
	}
	if len(unmatched) > 0 {
		m.grafts = append(m.grafts, graft{routesOf(g[armSide]), unmatched})
	}
	return callees
}

// regroup returns the groups of callees, after the calls without a counterpart have looked for one further down.
func regroup(direct calls, maySkip bool) (groups []group) {
	indirect := calls{}
	if maySkip {
		direct, indirect = skipGaps(direct)
	}
	for _, frame := range slices.Sorted(maps.Keys(indirect)) {
		// If the direct calls agree without the others, those are other work: new code that calls memcpy, say.
		near, far := direct[frame], indirect[frame]
		both := group{slices.Concat(near[armSide], far[armSide]), slices.Concat(near[baseSide], far[baseSide])}
		if both.imbalance() <= near.imbalance() {
			direct[frame] = both
		} else {
			groups = append(groups, far)
		}
	}
	for _, frame := range slices.Sorted(maps.Keys(direct)) {
		groups = append(groups, direct[frame])
	}
	return groups
}

// skipGaps splits the calls into those that stay, and those that have a better match past a gap.
func skipGaps(all calls) (direct, indirect calls) {
	var loose [2][][]cursor // by side and by call
	reaches := [2]reach{{}, {}}
	direct, indirect = calls{}, calls{}
	for _, frame := range slices.Sorted(maps.Keys(all)) {
		g := all[frame]
		weights := [2]float64{g.weight(armSide), g.weight(baseSide)}
		for side, cursors := range g {
			if weights[1-side] < stray*weights[side] {
				loose[side] = append(loose[side], cursors)
				g[side] = nil
				for _, c := range cursors {
					reaches[side].add(c.ahead(), c.weight)
				}
				continue
			}
			reaches[side].add([]int32{frame}, weights[side])
		}
		direct[frame] = g
	}
	for side := range loose {
		for _, cursors := range loose[side] {
			findGaps(cursors, reaches[side], reaches[1-side])
			for _, c := range cursors {
				if c.gap > 0 {
					indirect.add(side, c)
				} else {
					direct.add(side, c)
				}
			}
		}
	}
	return direct, indirect
}

// findGaps sets the gaps of the stacks of one call, unless hardly any of them has a match.
func findGaps(cursors []cursor, ours, theirs reach) {
	var matched, all float64
	for i := range cursors {
		c := &cursors[i]
		all += c.weight
		if c.gap = shortestGap(c.ahead(), ours, theirs); c.gap > 0 {
			matched += c.weight
		}
	}
	if matched < minMatched*all {
		for i := range cursors {
			cursors[i].gap = 0
		}
	}
}

func (c cursor) ahead() []int32 { return c.frames[c.at:min(len(c.frames), c.at+maxGap+1)] }

// A reach has the frames that one side can skip to: their weight, and the sum of weight times distance.
type reach map[int32]struct{ weight, distance float64 }

func (r reach) add(frames []int32, weight float64) {
	for distance, frame := range frames {
		if !slices.Contains(frames[:distance], frame) {
			sums := r[frame]
			sums.weight += weight
			sums.distance += weight * float64(distance)
			r[frame] = sums
		}
	}
}

// shortestGap returns the index of the frame that both sides reach by the fewest skips together, or 0 if there is none.
func shortestGap(frames []int32, ours, theirs reach) (gap int) {
	fewest := math.Inf(1)
	for i, frame := range frames {
		other := theirs[frame]
		if other.weight == 0 || other.weight < stray*ours[frame].weight {
			continue
		}
		if skips := float64(i) + other.distance/other.weight; skips < fewest {
			gap, fewest = i, skips
		}
	}
	return gap
}

// advance moves a group's cursors past their gaps and the frame that they share.
func (m *matcher) advance(g group) {
	hasGap := func(c cursor) bool { return c.gap > 0 }
	if slices.ContainsFunc(g[armSide], hasGap) && slices.ContainsFunc(g[baseSide], hasGap) {
		m.gapped = append(m.gapped, group{slices.Clone(g[armSide]), slices.Clone(g[baseSide])})
	}
	for _, cursors := range g {
		for i := range cursors {
			c := &cursors[i]
			for ; c.gap > 0; c.gap-- {
				step := [3]int{c.route, c.at, int(c.frames[c.at])}
				if m.routes[step] == 0 {
					m.routes[step] = len(m.routes) + 1
				}
				c.route = m.routes[step]
				c.at++
			}
			c.at++
		}
	}
}

// routesOf returns the paths by which some cursors have come. Without cursors, that is the empty path.
func routesOf(cursors []cursor) []route {
	if len(cursors) == 0 {
		return []route{{}}
	}
	byNumber := map[int]route{}
	for _, c := range cursors {
		r := byNumber[c.route]
		byNumber[c.route] = route{c.frames[:c.at], append(r.stacks, c.stack), r.weight + c.weight}
	}
	routes := slices.SortedFunc(maps.Values(byNumber), func(a, b route) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), slices.Compare(a.frames, b.frames))
	})
	return routes[:min(len(routes), maxRoutes)]
}

// shares says how to share out an event over the routes: as the arm does, so that all show the same change.
// If the arm has none of it there, or is nil, the heaviest route takes all.
func (g graft) shares(arm *Column) []float64 {
	shares, sum := make([]float64, len(g.routes)), 0.0
	if arm != nil {
		for i, r := range g.routes {
			shares[i] = arm.Sum(r.stacks)
			sum += shares[i]
		}
	}
	if sum == 0 {
		shares[0], sum = 1, 1
	}
	for i := range shares {
		shares[i] /= sum
	}
	return shares
}
