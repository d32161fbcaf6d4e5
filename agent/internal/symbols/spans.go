package symbols

import (
	"cmp"
	"slices"
	"sort"
)

// maxSpans bounds one list: the lines of a unit, say.
const maxSpans = 1 << 22

// spans maps ranges of addresses that don't overlap to values.
type spans[T any] []span[T]

type span[T any] struct {
	start, end uint64
	value      T
}

// add reports whether there was room. It drops ranges at address 0, which is
// where a linker leaves the code that it discarded.
func (s *spans[T]) add(ranges [][2]uint64, value T) bool {
	if len(*s)+len(ranges) > maxSpans {
		return false
	}
	for _, r := range ranges {
		if r[0] != 0 && r[0] < r[1] {
			*s = append(*s, span[T]{r[0], r[1], value})
		}
	}
	return true
}

// sort must come between add and find.
func (s *spans[T]) sort() {
	slices.SortFunc(*s, func(a, b span[T]) int { return cmp.Compare(a.start, b.start) })
}

func (s *spans[T]) find(addr uint64) (value T, ok bool) {
	list := *s
	i := sort.Search(len(list), func(i int) bool { return list[i].start > addr })
	if i == 0 || addr >= list[i-1].end {
		return value, false
	}
	return list[i-1].value, true
}
