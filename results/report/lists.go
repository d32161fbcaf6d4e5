package report

import (
	"maps"
	"slices"
	"strings"
)

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// groupBy gathers the items with equal keys, in the order in which keys first appear.
func groupBy[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := index[k]; !ok {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// distinct returns each key once, in the order in which it first appears.
func distinct[T any](items []T, key func(T) string) []string {
	return each(groupBy(items, key), func(group []T) string { return key(group[0]) })
}

// keys returns the sorted keys of all the items' maps.
func keys[T, V any](items []T, of func(T) map[string]V) []string {
	all := map[string]V{}
	for _, item := range items {
		maps.Copy(all, of(item))
	}
	return slices.Sorted(maps.Keys(all))
}

// join skips empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), isEmpty), separator)
}

func isEmpty(s string) bool  { return s == "" }
func itself(s string) string { return s }
