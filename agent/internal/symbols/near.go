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

// distance ranks a candidate, and reports whether to suggest it. The nearest differs only by a
// package or namespace. Then come typing mistakes, and last the names that contain the wanted one.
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
			_, isGo := t.file.Go().Lookup(s.Addr)
			if isGo || s.Indirect() || splitPart.MatchString(s.Name()) {
				continue
			}
			if !yield(readable(s.Name())) {
				return
			}
		}
	}
}
