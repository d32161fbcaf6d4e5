package symbols

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxSuggestions = 5

// Near returns the names of a few functions that name may have been meant for,
// the likeliest first.
func Near(name string, tables ...*Table) []string {
	wanted := strings.ToLower(name)
	distances := map[string]int{}
	for _, t := range tables {
		for candidate := range t.names() {
			if d, ok := distance(wanted, strings.ToLower(candidate)); ok {
				distances[candidate] = d
			}
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], len(a)-len(b), cmp.Compare(a, b))
	})
	return near[:min(len(near), maxSuggestions)]
}

// distance ranks a candidate: a missing package or namespace is the smallest
// slip, then typing mistakes, then giving only a part of the name.
func distance(wanted, candidate string) (int, bool) {
	tolerance := min(1+len(wanted)/4, 4)
	unqualified := candidate[strings.LastIndexAny(candidate, ".:")+1:]
	best := tolerance + 1
	for _, form := range []string{candidate, unqualified} {
		if max(len(form)-len(wanted), len(wanted)-len(form)) <= tolerance {
			best = min(best, levenshtein.ComputeDistance(wanted, form))
		}
	}
	return best, best <= tolerance || strings.Contains(candidate, wanted)
}

// names yields the names that Find accepts.
func (t *Table) names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for f := range t.file.Go().All() {
			if !yield(f.Name()) {
				return
			}
		}
		for _, s := range t.file.Symbols() {
			if _, isGo := t.file.Go().Lookup(s.Addr); !isGo && !s.Indirect() && !piece.MatchString(s.Name()) && !yield(readable(s.Name())) {
				return
			}
		}
	}
}
