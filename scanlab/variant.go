package scanlab

import (
	"fmt"
	"strings"
)

// A Variant is a way to scan a table. All give the same answers.
type Variant string

const (
	// Baseline checks visibility in item order, then executes tuple by tuple, as the server does.
	Baseline Variant = "baseline"
	// Prefetch prefetches the next tuple as it returns each one.
	Prefetch Variant = "prefetch"
	// Reorder checks visibility in reverse item order, which is by rising address.
	Reorder Variant = "reorder"
	// ReorderPrefetch does both.
	ReorderPrefetch Variant = "reorder+prefetch"
	// Early prefetches tuple headers ahead of the visibility check.
	Early Variant = "early"
	// Lookahead spreads prefetches for the whole next page over this page's tuples.
	Lookahead Variant = "lookahead"
	// Tuned is the fastest. It replaces the executor with vector loops, and looks ahead.
	Tuned Variant = "tuned"
)

// Variants returns them all, Baseline first.
func Variants() []Variant {
	return []Variant{Baseline, Prefetch, Reorder, ReorderPrefetch, Early, Lookahead, Tuned}
}

// ParseVariant returns the variant with that name, in any letter case.
func ParseVariant(name string) (Variant, error) {
	var names []string
	for _, variant := range Variants() {
		if strings.EqualFold(strings.TrimSpace(name), string(variant)) {
			return variant, nil
		}
		names = append(names, string(variant))
	}
	return "", fmt.Errorf("no variant %q answers queries; choose from %s", name, strings.Join(names, ", "))
}
