package calltree

import (
	"slices"
	"strings"
)

// shownCalls is how many of a path's last calls are always written.
const shownCalls = 5

// Abbreviate writes the last calls of each path, and any caller that tells it from another path that ends alike.
func Abbreviate(paths [][]string) []string {
	forks := forkDepths(paths)
	texts := make([]string, len(paths))
	for i, path := range paths {
		var names []string
		for at, name := range path {
			depth := len(path) - at
			if _, forked := slices.BinarySearch(forks[i], depth); forked || depth <= shownCalls {
				names = append(names, name)
			} else if len(names) == 0 || names[len(names)-1] != "..." {
				names = append(names, "...")
			}
		}
		texts[i] = strings.Join(names, " > ")
	}
	return texts
}

// forkDepths returns, for each path, the depths at which it parts from others that end alike.
// They are counted from the end, where the depth is 1, and are in rising order.
func forkDepths(paths [][]string) [][]int {
	forks := make([][]int, len(paths))
	all := make([]int, len(paths))
	for i := range all {
		all[i] = i
	}
	alike := [][]int{all} // groups of paths whose last calls are the same, up to this depth
	for depth := 1; len(alike) > 0; depth++ {
		var next [][]int
		for _, group := range alike {
			byCaller := map[string][]int{}
			for _, i := range group {
				if depth <= len(paths[i]) {
					caller := paths[i][len(paths[i])-depth]
					byCaller[caller] = append(byCaller[caller], i)
				}
			}
			for _, part := range byCaller {
				if len(part) < len(group) {
					for _, i := range part {
						forks[i] = append(forks[i], depth)
					}
				}
				if len(part) > 1 {
					next = append(next, part)
				}
			}
		}
		alike = next
	}
	return forks
}
