package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/figure"
)

// Finding says in a few lines how much of a profile's time waited for memory, where, and for what.
// It is empty if the profile has no memory-wait, or too few samples.
func Finding(p *profile.Profile) []string {
	column := func(name string) int {
		return slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == name })
	}
	clock, wait := column("cpu-clock"), column(MemoryWait)
	if clock < 0 || wait < 0 {
		return nil
	}
	var total, waited float64
	functions, data, lines := tally{}, tally{}, tally{}
	for _, s := range p.Sample {
		total += float64(s.Value[clock])
		if value := float64(s.Value[wait]); value > 0 {
			waited += value
			functions.add(leafName(s), value)
			data.add(firstLabel(s, LabelData), value)
			lines.add(firstLabel(s, LabelCacheLine), value)
		}
	}
	const minSamples, minDecoded = 50, 0.8
	facts := FactsOf(p)[MemoryWait]
	little := waited < minShare*total
	switch {
	case total == 0 || total < minSamples*float64(facts.Period), little && facts.Decoded < minDecoded:
		return nil
	case little:
		return []string{"Under 1% of the CPU time was user code waiting for memory (inferred)."}
	}

	finding := []string{fmt.Sprintf("%s of the CPU time waited for memory (inferred), led by %s.",
		figure.Percent(waited/total), functions.list(total))}
	if len(data) > 0 {
		finding = append(finding, "It waited for the data in "+data.list(total)+".")
	}
	if worst := lines.largest(1); len(worst) > 0 && lines[worst[0]] >= minShare*total {
		finding = append(finding, describeLine(p, wait, worst[0], lines[worst[0]]/total, len(lines)-1))
	}
	return finding
}

func describeLine(p *profile.Profile, wait int, line string, share float64, others int) string {
	kinds, fields := tally{}, tally{}
	for _, s := range p.Sample {
		if firstLabel(s, LabelCacheLine) == line {
			kinds.add(firstLabel(s, LabelSharing), float64(s.Value[wait]))
			fields.add(cmp.Or(firstLabel(s, LabelField), "bytes "+firstLabel(s, LabelLineBytes)), float64(s.Value[wait]))
		}
	}
	used := fields.largest(listed)
	slices.Sort(used)
	text := fmt.Sprintf("%s went to %s sharing of the cache line %s, at %s.",
		figure.Percent(share), strings.Join(kinds.largest(1), ""), line, strings.Join(used, ", "))
	if others > 0 {
		text += fmt.Sprintf(" Other contended lines: %d.", others)
	}
	return text
}

// listed is the most names that a finding gives of one kind.
const listed = 3

// A tally sums values by name.
type tally map[string]float64

func (t tally) add(name string, value float64) {
	if name != "" {
		t[name] += value
	}
}

func (t tally) largest(n int) []string {
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int {
		return cmp.Or(cmp.Compare(t[b], t[a]), cmp.Compare(a, b))
	})
	return names[:min(n, len(names))]
}

// list gives the largest names, each with its share of a total.
func (t tally) list(total float64) string {
	var parts []string
	for i, name := range t.largest(listed) {
		if i == 0 || t[name] >= minShare*total {
			parts = append(parts, fmt.Sprintf("%s (%s)", name, figure.Percent(t[name]/total)))
		}
	}
	return strings.Join(parts, ", ")
}

func firstLabel(s *profile.Sample, key string) string {
	if values := s.Label[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func leafName(s *profile.Sample) string {
	if len(s.Location) == 0 || len(s.Location[0].Line) == 0 {
		return "[unknown]"
	}
	return s.Location[0].Line[0].Function.Name
}
