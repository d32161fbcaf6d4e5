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

// ReorderUnrolled is Reorder with its loop over the line pointers unrolled.
const ReorderUnrolled Variant = "reorder-unrolled"

// CollectSteps returns variants of Baseline that also check each tuple for a
// serialization conflict, in the steps by which PostgreSQL 17 made that cheaper.
func CollectSteps() []Variant {
	return []Variant{"call-per-tuple", "no-check", "hoisted", "specialised", "variable-flags", "likely", "no-old-snapshot"}
}

// Variants returns the main variants, Baseline first and Stream last.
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

	ReorderUnrolled:   {Variant: engine.ReorderUnrolled},
	"call-per-tuple":  {Variant: engine.CallPerTuple},
	"no-check":        {Variant: engine.NoCheck},
	"hoisted":         {Variant: engine.Hoisted},
	"specialised":     {Variant: engine.Specialised},
	"variable-flags":  {Variant: engine.VariableFlags},
	"likely":          {Variant: engine.Likely},
	"no-old-snapshot": {Variant: engine.NoOldSnapshot},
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
