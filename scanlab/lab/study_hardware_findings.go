package lab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/results"
)

// hardwareFindings answers the thread's three questions from the maps, and recommends the distances.
func hardwareFindings(r rows) []string {
	var findings []string
	if m, ok := newWalkMaps(r); ok {
		findings = append(findings,
			fmt.Sprintf("A walk that no prefetcher can follow takes %.0f ns a tuple. One that takes under half of that counts as followed.", m.blind),
			m.answer("Does the prefetcher follow a backward walk?", strides,
				"a backward walk", line{"backward", "spread", 0}, "a forward one", line{"forward", "spread", 0}),
			m.answer("Does it follow uneven strides?", strides,
				fmt.Sprintf("a backward walk with strides spread by %d%%", unevenSpread), line{"backward", "spread", unevenSpread},
				"an even one", line{"backward", "spread", 0}),
			m.answer("Does it keep up with a backward walk that reads forward inside each tuple?", longStrides,
				"one that reads two lines of each", line{"backward", "lines", 2}, "one that reads a single line", line{"backward", "lines", 1}))
	}
	for i, row := range r {
		if row.Arm == "baseline" && row.Error == "" {
			findings = append(findings, recommendDistance(row, r[i+1:]))
		}
	}
	return findings
}

// walkMaps looks up the time per tuple of the walks.
type walkMaps struct {
	rows
	blind float64 // of the shuffled walk
}

// newWalkMaps reports false if --variant has left out any kind of walk.
func newWalkMaps(r rows) (walkMaps, bool) {
	if _, err := r.samples(results.NsPerTuple, row("shuffled"), row("forward"), row("backward")); err != nil {
		return walkMaps{}, false
	}
	return walkMaps{r, r[slices.IndexFunc(r, row("shuffled").matches)].Metrics[results.NsPerTuple].Value}, true
}

// A line is one row of a map: a direction, and a sweep's value.
type line struct {
	direction, sweep string
	value            int
}

func (m walkMaps) nanoseconds(l line, stride int) float64 {
	params := walkParams(l.sweep, l.value, stride)
	i := slices.IndexFunc(m.rows, func(r results.Row) bool { return r.Arm == l.direction && maps.Equal(r.Params, params) })
	return m.rows[i].Metrics[results.NsPerTuple].Value
}

// followed returns the strides at which the prefetcher hides most of the wait.
func (m walkMaps) followed(l line, tried []int) []int {
	return slices.DeleteFunc(slices.Clone(tried), func(stride int) bool { return m.nanoseconds(l, stride) >= m.blind/2 })
}

// answer says whether the prefetcher follows a hard walk as it does an easy one.
func (m walkMaps) answer(question string, tried []int, hardName string, hard line, easyName string, easy line) string {
	followsHard, followsEasy := m.followed(hard, tried), m.followed(easy, tried)
	verdict := "Partly"
	if len(followsHard) == 0 {
		verdict = "No"
	} else if len(followsHard) >= len(followsEasy) {
		verdict = "Yes"
	}
	var ratios []float64
	for _, stride := range tried {
		ratios = append(ratios, m.nanoseconds(hard, stride)/m.nanoseconds(easy, stride))
	}
	return fmt.Sprintf("%s %s. It follows %s %s, and %s %s. The first takes %.1f to %.1f times as long.", question, verdict,
		hardName, describeStrides(followsHard, tried), easyName, describeStrides(followsEasy, tried), slices.Min(ratios), slices.Max(ratios))
}

func describeStrides(followed, tried []int) string {
	switch {
	case len(followed) == 0:
		return fmt.Sprintf("at no stride from %d to %d bytes", tried[0], tried[len(tried)-1])
	case len(followed) > 1 && slices.Equal(followed, tried[:len(followed)]):
		return fmt.Sprintf("at strides of %d to %d bytes", followed[0], followed[len(followed)-1])
	default:
		return "at strides of " + strings.ReplaceAll(strings.Trim(fmt.Sprint(followed), "[]"), " ", ", ") + " bytes"
	}
}

// recommendDistance picks the shortest distance that surely gains, and is not
// surely slower than the best. A shorter one leaves fewer of a page's tuples without a prefetch.
// It must gain on the control too, or the gain could be chance, or where the code happens to lie.
func recommendDistance(baseline results.Row, later rows) string {
	times := func(r results.Row) []float64 { return r.Metrics[results.Time].Samples }
	gain := func(r results.Row) results.Comparison { return results.Compare(times(r), times(baseline)) }
	gaining := slices.DeleteFunc(slices.Clone(later), func(r results.Row) bool { return !maps.Equal(r.Params, baseline.Params) || r.Error != "" })
	toBeat := []results.Row{baseline}
	if control := slices.IndexFunc(gaining, row(controlArm).matches); control >= 0 {
		toBeat = append(toBeat, gaining[control])
	}
	for _, other := range toBeat {
		gaining = slices.DeleteFunc(gaining, func(r results.Row) bool {
			c := results.Compare(times(r), times(other))
			return c.Verdict != results.Lower || c.Ratio > 1-negligible
		})
	}
	if len(gaining) == 0 {
		return fmt.Sprintf("Table %s: no prefetch. No distance showed a clear gain of %g%% or more.", baseline.Params["table"], 100*negligible)
	}
	best := slices.MinFunc(gaining, func(a, b results.Row) int { return cmp.Compare(gain(a).Ratio, gain(b).Ratio) })
	choice := gaining[slices.IndexFunc(gaining, func(r results.Row) bool {
		return results.Compare(times(r), times(best)).Verdict != results.Higher
	})]
	return fmt.Sprintf("Table %s: prefetch at %s, for %v.", baseline.Params["table"], strings.Replace(choice.Arm, "-", " ", 1), gain(choice))
}
