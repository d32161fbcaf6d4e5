package scanlab

import (
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
)

// A Variant is a way to scan a table.
type Variant string

// All variants but Stream give the same answers.
const (
	// Baseline checks visibility in item order, then executes tuple by tuple, as the server does.
	Baseline Variant = "baseline"
	// Prefetch prefetches a later tuple as it returns each one.
	Prefetch Variant = "prefetch"
	// Reorder checks visibility in reverse item order, which is by rising address.
	Reorder Variant = "reorder"
	// ReorderPrefetch does both.
	ReorderPrefetch Variant = "reorder+prefetch"
	// Early prefetches tuple headers ahead of the visibility check.
	Early Variant = "early"
	// Lookahead spreads prefetches for the whole next page over this page's tuples.
	Lookahead Variant = "lookahead"
	// Tuned replaces the executor with vector loops, and looks ahead.
	Tuned Variant = "tuned"
	// Stream only reads every cache line of the table. It is the limit for Tuned.
	Stream Variant = "stream"
)

// Variants returns every variant, Baseline first and Stream last.
func Variants() []Variant {
	return []Variant{Baseline, Prefetch, Reorder, ReorderPrefetch, Early, Lookahead, Tuned, Stream}
}

// variantOptions has each variant's code and its default distance.
var variantOptions = map[Variant]engine.Options{
	Baseline:        {Variant: engine.Baseline},
	Prefetch:        {Variant: engine.Prefetch, Distance: 1},
	Reorder:         {Variant: engine.Reorder},
	ReorderPrefetch: {Variant: engine.ReorderPrefetch, Distance: 1},
	Early:           {Variant: engine.Early, Distance: 16},
	Lookahead:       {Variant: engine.Lookahead},
	Tuned:           {Variant: engine.Tuned},
	Stream:          {Variant: engine.Stream},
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
	return "", fmt.Errorf("unknown variant %q; the variants are %s", name, strings.Join(names, ", "))
}
