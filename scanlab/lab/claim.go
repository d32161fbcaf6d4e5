package lab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/results"
)

const (
	// negligible is the change up to which an effect counts as none. Every claim is judged against
	// this one threshold, so no interval can show both a gain and no gain.
	negligible = 0.01
	// tolerance is how far an effect may be from a single published figure, as a share of that
	// figure, and still be as published. A published range is taken as it stands.
	tolerance = 0.25
)

// A claim is a published statement, with the test that decides it on this host.
type claim struct {
	id, statement string
	test          test
}

func (c claim) judge(study string, measured rows) results.Claim {
	j := c.test.judge(measured)
	return results.Claim{
		Study: study, ID: c.id, Statement: c.statement,
		Verdict: j.verdict, Size: j.size, Evidence: j.evidence,
	}
}

// A test judges a study's rows.
type test interface {
	judge(rows) judgement
}

// A judgement has a verdict on the direction of an effect, and one on its size.
type judgement struct {
	verdict  results.Verdict
	size     results.Size
	evidence string
}

// A bound is the test that a ratio lies beyond a threshold. It holds if the
// whole interval is beyond it, and fails if none of the interval is.
type bound struct {
	effect effect
	// The size of the effect is sign * (ratio - origin), so sign is -1 for a claim that the ratio is lower.
	origin, sign float64
	// threshold is the size that the effect must exceed.
	threshold float64
	// published, if not nil, returns the published size as a range.
	published func(rows) (least, most float64)
}

// falls claims that a ratio is below 1, by more than a negligible amount.
func falls(e effect) bound { return bound{effect: e, origin: 1, sign: -1, threshold: negligible} }

// rises claims that a ratio is above 1, by more than a negligible amount.
func rises(e effect) bound { return bound{effect: e, origin: 1, sign: 1, threshold: negligible} }

// exceeds claims that a ratio is above a limit. Its size is the ratio itself.
func exceeds(limit float64, e effect) bound { return bound{effect: e, sign: 1, threshold: limit} }

// by adds the published size, in percent.
func (b bound) by(percent float64) bound { return b.byRange(percent, percent) }

// byRange adds a published range of sizes, in percent.
func (b bound) byRange(least, most float64) bound {
	b.published = func(rows) (float64, float64) { return least / 100, most / 100 }
	return b
}

// undoing says that the published size is whatever cancels another effect on this host.
func (b bound) undoing(other effect) bound {
	b.published = func(r rows) (float64, float64) {
		c, _, _ := other(r) // The claim has other as a premise, which reports the error.
		size := b.size(1 / c.Ratio)
		return size, size
	}
	return b
}

func (b bound) size(ratio float64) float64 { return b.sign * (ratio - b.origin) }

func (b bound) judge(r rows) judgement {
	c, subject, err := b.effect(r)
	if err != nil {
		return judgement{results.Unmeasurable, results.SizeUnclear, err.Error()}
	}
	j := judgement{results.Unclear, results.SizeUnclear, subject + ": " + c.String()}

	// Without an interval these are NaN, so every comparison below is false.
	low, high := min(b.size(c.Low), b.size(c.High)), max(b.size(c.Low), b.size(c.High))
	switch {
	case low > b.threshold:
		j.verdict = results.Holds
	case high <= b.threshold:
		j.verdict = results.Fails
	}
	if b.published == nil {
		return j
	}

	least, most := b.published(r)
	if least == most {
		least, most = least*(1-tolerance), most*(1+tolerance)
	}
	switch {
	case j.verdict == results.Fails, high < least:
		j.size = results.Smaller
	case j.verdict == results.Holds && low > most:
		j.size = results.Larger
	case j.verdict == results.Holds && low >= least && high <= most:
		j.size = results.AsPublished
	}
	return j
}

// A testFunc makes a test from others.
type testFunc func(rows) judgement

func (f testFunc) judge(r rows) judgement { return f(r) }

// doesNotFall is the opposite of falls.
func doesNotFall(e effect) test { return absent(falls(e)) }

// doesNotRise is the opposite of rises.
func doesNotRise(e effect) test { return absent(rises(e)) }

// absent claims that there is no such effect. Its published size is therefore
// none, and an effect that does show is larger.
func absent(b bound) test {
	return testFunc(func(r rows) judgement {
		j := b.judge(r)
		switch j.verdict {
		case results.Holds:
			j.verdict, j.size = results.Fails, results.Larger
		case results.Fails:
			j.verdict, j.size = results.Holds, results.AsPublished
		}
		return j
	})
}

// premise is a part of a claim that must hold, but has no size of its own. If it
// holds, the other parts decide the size. If it fails, the claimed effect falls short.
func premise(t test) test {
	return testFunc(func(r rows) judgement {
		j := t.judge(r)
		switch j.verdict {
		case results.Holds:
			j.size = results.AsPublished
		case results.Fails:
			j.size = results.Smaller
		}
		return j
	})
}

// A claim of several parts gets the verdict and the size that come last in these lists.
var (
	verdictOrder = []results.Verdict{results.Holds, results.Unclear, results.Unmeasurable, results.Fails}
	sizeOrder    = []results.Size{results.AsPublished, results.Larger, results.SizeUnclear, results.Smaller}
)

// allOf holds if every test does, and fails if any does.
func allOf(tests ...test) test {
	return testFunc(func(r rows) judgement {
		var verdict, size int
		var evidence []string
		for _, t := range tests {
			j := t.judge(r)
			verdict = max(verdict, slices.Index(verdictOrder, j.verdict))
			size = max(size, slices.Index(sizeOrder, j.size))
			if !slices.Contains(evidence, j.evidence) {
				evidence = append(evidence, j.evidence)
			}
		}
		if verdictOrder[verdict] == results.Unmeasurable {
			return judgement{results.Unmeasurable, results.SizeUnclear, strings.Join(evidence, "; ")}
		}
		return judgement{verdictOrder[verdict], sizeOrder[size], strings.Join(evidence, "; ")}
	})
}

// firstMeasurable is the first test, or the second where that one can't be measured.
func firstMeasurable(first, second test) test {
	return testFunc(func(r rows) judgement {
		if j := first.judge(r); j.verdict != results.Unmeasurable {
			return j
		}
		return second.judge(r)
	})
}

// Summary counts claims by their verdict, and those that hold by their size. It returns two lines.
func Summary(claims []results.Claim) string {
	verdicts, sizes := map[results.Verdict]int{}, map[results.Size]int{}
	for _, c := range claims {
		verdicts[c.Verdict]++
		if c.Verdict == results.Holds {
			sizes[c.Size]++
		}
	}
	return fmt.Sprintf("Of %s, %s: %d at the published size, %d smaller, %d larger and %d of unclear size.\n"+
		"Of the rest, %s, %s unclear and %d cannot be measured here.",
		english.Plural(len(claims), "published claim", ""), english.Plural(verdicts[results.Holds], "holds", "hold"),
		sizes[results.AsPublished], sizes[results.Smaller], sizes[results.Larger], sizes[results.SizeUnclear],
		english.Plural(verdicts[results.Fails], "fails", "fail"), english.Plural(verdicts[results.Unclear], "is", "are"),
		verdicts[results.Unmeasurable])
}
