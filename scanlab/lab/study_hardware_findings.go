package lab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/results"
)

// hardwareFindings answers the thread's three questions from the walks, and recommends a distance for each table.
func hardwareFindings(r rows) []string {
	findings := walkFindings(r)
	for i, row := range r {
		if row.Arm == "baseline" && row.Error == "" {
			findings = append(findings, recommendDistance(row, r[i+1:]))
		}
	}
	return findings
}

// walkFindings returns nothing if --variant has left out any kind of walk.
func walkFindings(r rows) []string {
	if _, err := r.samples(results.NsPerTuple, row("shuffled"), row("forward"), row("backward")); err != nil {
		return nil
	}
	shuffled := r[slices.IndexFunc(r, row("shuffled").matches)].Metrics[results.NsPerTuple]
	w := walkRows{r, shuffled}
	uneven := fmt.Sprintf("a backward walk with strides spread by %d%%", unevenSpread)
	return []string{
		fmt.Sprintf("A walk that no prefetcher can follow takes %.0f ns a tuple. "+
			"One that clearly takes under half of that counts as followed.", shuffled.Value),
		w.answer("Does the prefetcher follow a backward walk?", strides,
			series{"a backward walk", "backward", "spread", 0},
			series{"a forward one", "forward", "spread", 0}),
		w.answer("Does it follow uneven strides?", strides,
			series{uneven, "backward", "spread", unevenSpread},
			series{"an even one", "backward", "spread", 0}),
		w.answer("Does it keep up with a backward walk that reads forward inside each tuple?", longStrides,
			series{"one that reads two lines of each", "backward", "lines", 2},
			series{"one that reads a single line", "backward", "lines", 1}),
	}
}

// walkRows looks up the time per tuple of the walks.
type walkRows struct {
	rows     rows
	shuffled results.Metric
}

// A series is the walks that differ only in their stride: one line of a heat map.
type series struct {
	description  string
	order, sweep string
	value        int
}

func (w walkRows) nanoseconds(s series, stride int) results.Metric {
	params := walkParams(s.sweep, s.value, stride)
	i := slices.IndexFunc(w.rows, func(r results.Row) bool { return r.Arm == s.order && maps.Equal(r.Params, params) })
	return w.rows[i].Metrics[results.NsPerTuple]
}

// classify returns the strides at which the prefetcher clearly hides most of
// the wait, and those at which it clearly does not. Others are in neither list.
func (w walkRows) classify(s series, tried []int) (followed, lost []int) {
	for _, stride := range tried {
		switch c := results.Compare(w.nanoseconds(s, stride).Samples, w.shuffled.Samples); {
		case c.High < 0.5:
			followed = append(followed, stride)
		case c.Low >= 0.5:
			lost = append(lost, stride)
		}
	}
	return followed, lost
}

// answer says whether the prefetcher follows a hard walk at the strides where it follows an easy one.
func (w walkRows) answer(question string, tried []int, hard, easy series) string {
	followsEasy, _ := w.classify(easy, tried)
	followsHard, losesHard := w.classify(hard, tried)
	followsBoth, losesOnlyHard := w.classify(hard, followsEasy)
	verdict := "Unclear"
	switch {
	case len(losesHard) == len(tried):
		verdict = "No"
	case len(followsBoth) > 0 && len(followsBoth) == len(followsEasy):
		verdict = "Yes"
	case len(followsHard) > 0 && len(losesOnlyHard) > 0:
		verdict = "Partly"
	}

	var ratios []float64
	for _, stride := range tried {
		ratios = append(ratios, w.nanoseconds(hard, stride).Value/w.nanoseconds(easy, stride).Value)
	}
	return fmt.Sprintf("%s %s. It clearly follows %s %s, and %s %s. The first takes %.1f to %.1f times as long.",
		question, verdict,
		hard.description, describeStrides(followsHard, tried),
		easy.description, describeStrides(followsEasy, tried),
		slices.Min(ratios), slices.Max(ratios))
}

func describeStrides(followed, tried []int) string {
	switch {
	case len(followed) == 0:
		return fmt.Sprintf("at no stride from %d to %d bytes", tried[0], tried[len(tried)-1])
	case len(followed) > 1 && slices.Equal(followed, tried[:len(followed)]):
		return fmt.Sprintf("at strides of %d to %d bytes", followed[0], followed[len(followed)-1])
	}
	var words []string
	for _, stride := range followed {
		words = append(words, strconv.Itoa(stride))
	}
	return "at strides of " + strings.Join(words, ", ") + " bytes"
}

// recommendDistance picks the shortest distance that clearly gains, and is not clearly slower
// than the best. A shorter one leaves fewer of a page's tuples without a prefetch.
// It must gain on the control too, or the gain could come from where the code happens to lie.
func recommendDistance(baseline results.Row, later rows) string {
	compare := func(a, b results.Row) results.Comparison {
		return results.Compare(a.Metrics[results.Time].Samples, b.Metrics[results.Time].Samples)
	}
	var candidates rows
	toBeat := rows{baseline}
	for _, r := range later {
		switch {
		case !maps.Equal(r.Params, baseline.Params) || r.Error != "":
		case r.Arm == controlArm:
			toBeat = append(toBeat, r)
		default:
			candidates = append(candidates, r)
		}
	}

	var gaining rows
	ruledOut := 0
	for _, r := range candidates {
		var gains []test
		for _, other := range toBeat {
			gains = append(gains, falls(constant(compare(r, other))))
		}
		switch allOf(gains...).judge(nil).verdict {
		case results.Holds:
			gaining = append(gaining, r)
		case results.Fails:
			ruledOut++
		}
	}

	table := "Table " + baseline.Params["table"]
	switch {
	case len(candidates) == 0:
		return table + ": no distance was tried."
	case ruledOut == len(candidates):
		return fmt.Sprintf("%s: no prefetch. No distance gains more than %g%%.", table, 100*negligible)
	case len(gaining) == 0:
		return fmt.Sprintf("%s: unclear. No distance clearly gains more than %g%%, but more rounds might show one.",
			table, 100*negligible)
	}
	best := slices.MinFunc(gaining, func(a, b results.Row) int {
		return cmp.Compare(compare(a, baseline).Ratio, compare(b, baseline).Ratio)
	})
	choice := gaining[slices.IndexFunc(gaining, func(r results.Row) bool {
		return compare(r, best).Verdict != results.Higher
	})]
	distance := strings.Replace(choice.Arm, "-", " ", 1)
	return fmt.Sprintf("%s: prefetch at %s, for %v.", table, distance, compare(choice, baseline))
}
