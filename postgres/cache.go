package postgres

import (
	"errors"
	"slices"
	"strings"
)

// A cache says where a query finds its data.
type cache string

const (
	hot  cache = "hot"  // in shared buffers
	warm cache = "warm" // in the kernel's page cache
	cold cache = "cold" // on disk
)

func parseCaches(names []string, usual []cache) (caches []cache, err error) {
	for _, name := range names {
		state := cache(strings.ToLower(strings.TrimSpace(name)))
		if state != hot && state != warm && state != cold {
			return nil, errors.New("--cache takes a list of hot, warm and cold")
		}
		if !slices.Contains(caches, state) {
			caches = append(caches, state)
		}
	}
	switch {
	case len(caches) > 0:
		return caches, nil
	case len(usual) > 0:
		return usual, nil
	}
	return []cache{hot}, nil
}
