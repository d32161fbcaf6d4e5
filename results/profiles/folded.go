package profiles

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/google/pprof/profile"
)

// maxDecimals is the most decimals that a count keeps.
const maxDecimals = 6

var foldedCount = regexp.MustCompile(`^-?\d+(\.\d*)?$`)

// foldedStacks reads lines such as "main;scan;deform 12", as FlameGraph's stackcollapse scripts write them.
type foldedStacks struct {
	samples   *textSamples
	noLabels  textLabels
	decimals  int  // a profile's values are whole, so they are in units of 10^-decimals
	oneColumn bool // whether some line has only one count
}

func newFoldedStacks() *foldedStacks { return &foldedStacks{samples: newTextSamples()} }

// cutCount splits a line before its last word, and reports whether that is a number.
func cutCount(line string) (stack, count string, ok bool) {
	blank := strings.LastIndexAny(line, " \t")
	stack, count = strings.Trim(line[:blank+1], " \t"), line[blank+1:]
	return stack, count, blank >= 0 && foldedCount.MatchString(count)
}

func endsInDigit(line string) bool {
	return line != "" && unicode.IsDigit(rune(line[len(line)-1]))
}

func (f *foldedStacks) add(line string) error {
	stack, count, ok := cutCount(line)
	switch {
	case line == "":
		return nil
	case !ok && (strings.Contains(line, ";") || endsInDigit(line)):
		return fmt.Errorf("%.80q does not end in a space and a plain number, as 'main;scan 1200' does", line)
	case !ok:
		return errNoSample
	case strings.Count(stack, ";") >= maxDepth:
		return textTooLarge(maxDepth, "frames in one stack")
	}
	if _, _, twoCounts := cutCount(stack); !twoCounts {
		f.oneColumn = true
	}
	value, err := f.value(count)
	if err != nil {
		return err
	}

	var locations []*profile.Location
	for name := range strings.SplitSeq(stack, ";") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		location, err := f.samples.location(name, "")
		if err != nil {
			return err
		}
		locations = append(locations, location)
	}
	slices.Reverse(locations)
	return f.samples.add(textSample{stack: locations, labels: &f.noLabels, value: value})
}

// value returns a count in the profile's unit, which it first makes fine enough.
func (f *foldedStacks) value(count string) (int64, error) {
	whole, fraction, _ := strings.Cut(count, ".")
	fraction = strings.TrimRight(fraction[:min(len(fraction), maxDecimals)], "0")
	errRange := func() error { return fmt.Errorf("with %.40s, the counts take over 63 bits; scale them down", count) }
	for ; f.decimals < len(fraction); f.decimals++ {
		for _, sample := range f.samples.order {
			if sample.value > math.MaxInt64/10 || sample.value < math.MinInt64/10 {
				return 0, errRange()
			}
			sample.value *= 10
		}
	}
	value, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", f.decimals-len(fraction)), 10, 64)
	if err != nil {
		return 0, errRange()
	}
	return value, nil
}

func (f *foldedStacks) finish() (*profile.Profile, error) {
	if !f.oneColumn {
		return nil, errors.New("every line has two counts, as from difffolded.pl; " +
			"give the two files that it was made from, the earlier one after --base")
	}
	unit := "count"
	if f.decimals > 0 {
		unit = "x " + strconv.FormatFloat(math.Pow10(-f.decimals), 'f', -1, 64)
	}
	f.samples.profile.SampleType = []*profile.ValueType{{Type: "samples", Unit: unit}}
	p, err := f.samples.finish()
	if err == nil && f.decimals > 0 {
		SetFacts(p, "samples", Facts{Period: int64(math.Pow10(f.decimals))})
	}
	return p, err
}
