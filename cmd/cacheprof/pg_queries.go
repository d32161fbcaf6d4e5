package main

import (
	"os"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
)

// withExpandedQueries adds the arguments that a shell leaves when it expands --query q*.sql.
// It refuses any others, such as those of --setup s*.sql, which must not be timed as queries.
func withExpandedQueries(queries, args []string) ([]string, error) {
	if len(args) == 0 {
		return queries, nil
	}
	expanded := wordsAfterQuery(os.Args)
	for i, arg := range args {
		if i >= len(expanded) || arg != expanded[i] {
			return nil, usagef("unexpected argument %q; only --query takes several files at once", arg)
		}
	}
	return slices.SortedStableFunc(slices.Values(slices.Concat(queries, args)), render.CompareNatural), nil
}

// wordsAfterQuery returns the words between each value of --query and the next flag.
func wordsAfterQuery(words []string) (after []string) {
	inQuery := false
	for i, word := range words {
		if strings.HasPrefix(word, "-") {
			inQuery = word == "--query" || strings.HasPrefix(word, "--query=")
		} else if inQuery && words[i-1] != "--query" {
			after = append(after, word)
		}
	}
	return after
}
